#include "runtime/kernels/wide.h"

#include "runtime/kernels/work.h"

namespace q8c::kernels {
namespace {

void forEachRun(ThreadPool& pool, int64_t count,
                FunctionRef<void(int64_t first, int64_t length)> run) {
  constexpr int64_t kRun = 4096;
  forEachItem(pool, divideUp(count, kRun), kRun, [&](int64_t item, int /*thread*/) {
    run(item * kRun, std::min(kRun, count - item * kRun));
  });
}

class WideDequantizeKernel final : public Kernel {
 public:
  explicit WideDequantizeKernel(const DequantizeOp& op)
      : scale_(op.scales[0]), zeroPoint_(op.zeroPoint) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    forEachRun(call.pool, call.resultDims.elements(), [&](int64_t first, int64_t length) {
      dequantizeWide(call.inputs[0].values<int16_t>().data() + first, length, scale_, zeroPoint_,
                     static_cast<float*>(call.result) + first);
    });
    return {};
  }

 private:
  float scale_;
  int64_t zeroPoint_;
};

/// A kernel that another one calls.
struct InnerKernel {
  InnerKernel(Op inner, std::span<const KernelOperand> operands, const Request& outer)
      : op(std::move(inner)),
        kernel(makeAny(op,
                       {operands, outer.loops, outer.store, outer.allowsWinograd, outer.tactic})) {}

  void run(const KernelCall& outer, std::span<const TensorView> inputs, const Dims& dims,
           void* result, std::byte* scratch = nullptr) const {
    if (dims.elements() == 0) return;
    [[maybe_unused]] const Status status =
        kernel->run({op, inputs, dims, result, scratch, outer.pool, outer.skippedPadding});
    assert(status.ok());
  }

  Op op;
  KernelPtr kernel;
};

/// Converts the first two operands, sums the float results of some kernels, clamps and quantizes.
class WideKernel : public Kernel {
 public:
  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> inputs, const Dims& resultDims,
                                    int threads) const final {
    size_t most = 0;
    const Layout layout(*this, inputs, resultDims);
    for (const Term& term : terms_) {
      const auto operands = operandsOf(term, inputs, layout, nullptr);
      most = std::max(most, term.inner.kernel->scratchBytes(
                                std::span(operands).first(term.operands), resultDims, threads));
    }
    return layout.end + most;
  }

  [[nodiscard]] KernelTraits traits() const final {
    KernelTraits inner = terms_[0].inner.kernel->traits();
    inner.rowLevels.reset();
    return inner;
  }

  [[nodiscard]] Status run(const KernelCall& call) const final {
    const Layout layout(*this, call.inputs, call.resultDims);
    for (size_t i = 0; i < call.inputs.size() && i < 2; ++i) {
      if (isConverted(call.inputs[i])) convert(call, i, call.scratch + layout.converted[i]);
    }
    auto* sums = quantize_ ? reinterpret_cast<float*>(call.scratch + layout.sums)
                           : static_cast<float*>(call.result);
    auto* addend = reinterpret_cast<float*>(call.scratch + layout.addend);
    for (const Term& term : terms_) {
      const bool isFirst = &term == &terms_.front();
      const bool isLast = &term == &terms_.back();
      const auto operands = operandsOf(term, call.inputs, layout, call.scratch);
      term.inner.run(call, std::span(operands).first(term.operands), call.resultDims,
                     isFirst ? sums : addend, call.scratch + layout.end);
      if (isFirst && !isLast) continue;
      forEachRun(call.pool, call.resultDims.elements(), [&](int64_t first, int64_t length) {
        addAndClamp(sums + first, isFirst ? nullptr : addend + first, length,
                    isLast ? min_ : -kInfinity, isLast ? max_ : kInfinity);
      });
    }
    if (quantize_)
      quantize_->run(call, std::array{TensorView{DType::Float32, call.resultDims, sums}},
                     call.resultDims, call.result);
    return {};
  }

 protected:
  struct Term {
    InnerKernel inner;
    /// How many of the call's it takes.
    size_t operands;
    /// For an operand that is converted into several tensors: which of those it reads.
    std::array<int64_t, 2> planes{};
  };

  /// An operand is converted into `planes` tensors of that dtype.
  WideKernel(const Q8Params& params, DType converted, int64_t planes, const Request& request)
      : converted_(converted), planes_(planes), min_(params.min), max_(params.max) {
    if (isFloat(params.dtype)) return;
    quantize_.emplace(QuantizeOp::to(params.dtype, params.scale, params.zeroPoint),
                      std::array{KernelOperand{{DType::Float32, {}}}}, request);
  }

  [[nodiscard]] bool isConverted(const TensorView& operand) const {
    return operand.dtype != converted_;
  }
  virtual void convert(const KernelCall& call, size_t operand, std::byte* memory) const = 0;

  std::vector<Term> terms_;

 private:
  struct Layout {
    Layout(const WideKernel& kernel, std::span<const TensorView> inputs, const Dims& result) {
      ScratchLayout layout;
      for (size_t i = 0; i < inputs.size() && i < 2; ++i) {
        if (kernel.isConverted(inputs[i]))
          converted[i] =
              layout.add(inputs[i].elements() * widthOf(kernel.converted_) * kernel.planes_);
      }
      const int64_t bytes = result.elements() * widthOf(DType::Float32);
      sums = layout.add(kernel.quantize_ ? bytes : 0);
      addend = layout.add(kernel.terms_.size() > 1 ? bytes : 0);
      end = layout.bytes();
    }

    std::array<int64_t, 2> converted{};
    int64_t sums;
    int64_t addend;
    size_t end;
  };

  [[nodiscard]] std::array<TensorView, 3> operandsOf(const Term& term,
                                                     std::span<const TensorView> inputs,
                                                     const Layout& layout,
                                                     const std::byte* scratch) const {
    std::array<TensorView, 3> operands;
    for (size_t i = 0; i < term.operands; ++i) {
      TensorView& operand = operands[i] = inputs[i];
      if (i == 2 || !isConverted(operand)) continue;
      operand.dtype = converted_;
      if (scratch != nullptr)
        operand.data = scratch + layout.converted[i] + term.planes[i] * operand.bytes();
    }
    return operands;
  }

  DType converted_;
  int64_t planes_;
  float min_;
  float max_;
  std::optional<InnerKernel> quantize_;
};

/// An int16 operand is two int8 ones, so its product is the sum of theirs, each with exact sums.
/// They share the packed weights. No instruction set multiplies words at over half the rate of
/// bytes.
class WideProduct final : public WideKernel {
 public:
  template <class Product>
  WideProduct(const Q8<Product>& op, const Request& request)
      : WideKernel(op.params, DType::Int8, 2, request) {
    std::vector<KernelOperand> operands(request.operands.begin(), request.operands.end());
    const std::vector<Plane> firsts = planesOf(operands[0], op.params.aZeroPoint);
    const std::vector<Plane> seconds = planesOf(operands[1], op.params.bZeroPoint);
    for (const Plane& a : firsts) {
      for (const Plane& b : seconds) {
        const Q8Params params{op.params.aScale * a.weight * b.weight, a.zeroPoint,
                              op.params.bScales, b.zeroPoint};
        terms_.push_back(
            {{Q8<Product>{op.op, params}, operands, request}, operands.size(), {a.index, b.index}});
        // Only the first has the bias.
        operands.resize(2);
      }
    }
  }

 private:
  struct Plane {
    int64_t index;
    float weight;
    int64_t zeroPoint;
  };

  /// Leaves the operand as one of them.
  static std::vector<Plane> planesOf(KernelOperand& operand, int64_t zeroPoint) {
    if (operand.type.dtype == DType::Int8) return {{0, 1, zeroPoint}};
    operand = {{DType::Int8, operand.type.shape}};
    return {{0, 256, zeroPoint >> 8}, {1, 1, (zeroPoint & UINT8_MAX) + INT8_MIN}};
  }

  void convert(const KernelCall& call, size_t operand, std::byte* memory) const override {
    const std::span<const int16_t> levels = call.inputs[operand].values<int16_t>();
    auto* highs = reinterpret_cast<int8_t*>(memory);
    forEachRun(call.pool, std::ssize(levels), [&](int64_t first, int64_t length) {
      splitLevels(levels.data() + first, length, highs + first, highs + levels.size() + first);
    });
  }
};

/// For ops without MACs, where floats are as fast as words.
class ThroughFloat final : public WideKernel {
 public:
  ThroughFloat(const Op& op, const Q8Params& params, const Request& request)
      : WideKernel(params, DType::Float32, 1, request) {
    const std::array dequantizes{DequantizeOp{{params.aScale}, params.aZeroPoint},
                                 DequantizeOp{params.bScales, params.bZeroPoint}};
    std::vector<KernelOperand> floats;
    for (size_t i = 0; i < request.operands.size(); ++i) {
      dequantizers_.emplace_back(dequantizes[i], request.operands.subspan(i, 1), request);
      floats.push_back({{DType::Float32, request.operands[i].type.shape}});
    }
    terms_.push_back({{op, floats, request}, floats.size()});
  }

 private:
  void convert(const KernelCall& call, size_t operand, std::byte* memory) const override {
    dequantizers_[operand].run(call, call.inputs.subspan(operand, 1), call.inputs[operand].dims,
                               memory);
  }

  std::vector<InnerKernel> dequantizers_;
};

}  // namespace

KernelPtr makeWide(const Op& op, const Request& request) {
  const bool readsWide = std::ranges::any_of(request.operands, [](const KernelOperand& operand) {
    return operand.type.dtype == DType::Int16;
  });
  const auto isWide = [&](const auto* q8) {
    return q8 != nullptr && (readsWide || q8->params.dtype == DType::Int16);
  };
  const auto throughFloat = [&](const auto* q8) {
    return std::make_unique<ThroughFloat>(q8->op, q8->params, request);
  };
  if (const auto* q8 = op.as<Q8<MatmulOp>>(); isWide(q8))
    return std::make_unique<WideProduct>(*q8, request);
  if (const auto* q8 = op.as<Q8<ConvOp>>(); isWide(q8))
    return std::make_unique<WideProduct>(*q8, request);
  if (const auto* q8 = op.as<Q8<BinaryOp>>(); isWide(q8)) return throughFloat(q8);
  if (const auto* q8 = op.as<Q8<AvgPoolOp>>(); isWide(q8)) return throughFloat(q8);
  if (const auto* q8 = op.as<Q8<AdaptiveAvgPoolOp>>(); isWide(q8)) return throughFloat(q8);
  if (!readsWide) return nullptr;
  if (op.is<MaxPoolOp>())
    return std::make_unique<ThroughFloat>(op, Q8Params{.dtype = DType::Int16}, request);
  const auto* dequantize = op.as<DequantizeOp>();
  return dequantize != nullptr ? std::make_unique<WideDequantizeKernel>(*dequantize) : nullptr;
}

}  // namespace q8c::kernels
