#include "runtime/kernels/wide.h"

#include "runtime/kernels/products/conv.h"
#include "runtime/kernels/products/packing.h"

namespace q8c::kernels {
namespace {

class WideDequantizeKernel final : public Kernel {
 public:
  explicit WideDequantizeKernel(const DequantizeOp& op)
      : scale_(op.scales[0]), zeroPoint_(static_cast<int32_t>(op.zeroPoint)) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    constexpr int64_t kRun = 4096;
    const int64_t count = call.resultDims.elements();
    forEachItem(call.pool, divideUp(count, kRun), kRun, [&](int64_t item, int /*thread*/) {
      const int16_t* levels = call.inputs[0].values<int16_t>().data() + item * kRun;
      std::transform(levels, levels + std::min(kRun, count - item * kRun),
                     static_cast<float*>(call.result) + item * kRun,
                     [scale = scale_, zero = zeroPoint_](int16_t level) {
                       return static_cast<float>(level - zero) * scale;
                     });
    });
    return {};
  }

 private:
  float scale_;
  int32_t zeroPoint_;
};

/// Runs a kernel that gives floats, and then perhaps clamps and quantizes those.
class ThroughFloat final : public Kernel {
 public:
  /// For a product, which reads its levels and clamps by itself.
  template <class Product>
  ThroughFloat(const Q8<Product>& op, const Request& request)
      : inner_(withFloatResult(op), request.operands, request) {
    addFinish(QuantizeOp::to(op.params.dtype, op.params.scale, op.params.zeroPoint), request);
  }

  /// For a float op without MACs, which is as fast as one on words would be.
  ThroughFloat(const Op& op, const Q8Params& params, const Request& request)
      : inner_(op, asFloats(request.operands), request) {
    const std::array dequantizes{DequantizeOp{{params.aScale}, params.aZeroPoint},
                                 DequantizeOp{params.bScales, params.bZeroPoint}};
    for (size_t i = 0; i < request.operands.size(); ++i)
      dequantizers_.emplace_back(dequantizes[i], request.operands.subspan(i, 1), request);
    addFinish(ClampOp{params.min, params.max}, request);
    if (!isFloat(params.dtype))
      addFinish(QuantizeOp::to(params.dtype, params.scale, params.zeroPoint), request);
  }

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> inputs, const Dims& resultDims,
                                    int threads) const override {
    ScratchLayout layout;
    const Buffers buffers = layOut(inputs, resultDims, layout, nullptr);
    return layout.bytes() + inner_.kernel->scratchBytes({buffers.operands.data(), inputs.size()},
                                                        resultDims, threads);
  }

  [[nodiscard]] KernelTraits traits() const override { return inner_.kernel->traits(); }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    ScratchLayout layout;
    const Buffers buffers = layOut(call.inputs, call.resultDims, layout, call.scratch);
    for (size_t i = 0; i < dequantizers_.size(); ++i) {
      dequantizers_[i].run(call, call.inputs.subspan(i, 1), call.inputs[i].dims,
                           const_cast<void*>(buffers.operands[i].data));
    }
    inner_.run(call, {buffers.operands.data(), call.inputs.size()}, call.resultDims,
               buffers.floats[0], call.scratch + layout.bytes());
    for (size_t i = 0; i < finishes_.size(); ++i) {
      finishes_[i].run(
          call, std::array{TensorView{DType::Float32, call.resultDims, buffers.floats[i]}},
          call.resultDims, i + 1 < finishes_.size() ? buffers.floats[i + 1] : call.result);
    }
    return {};
  }

 private:
  struct Buffers {
    std::array<TensorView, 3> operands;
    /// What each of the finishes reads.
    std::array<void*, 2> floats;
  };

  template <class Product>
  static Q8<Product> withFloatResult(Q8<Product> op) {
    op.params.dtype = DType::Float32;
    return op;
  }

  static std::vector<KernelOperand> asFloats(std::span<const KernelOperand> operands) {
    std::vector<KernelOperand> floats;
    for (const KernelOperand& operand : operands)
      floats.push_back({{DType::Float32, operand.type.shape}});
    return floats;
  }

  void addFinish(const Op& op, const Request& request) {
    finishes_.emplace_back(op, std::array{KernelOperand{{DType::Float32, {}}}}, request);
  }

  [[nodiscard]] Buffers layOut(std::span<const TensorView> inputs, const Dims& result,
                               ScratchLayout& layout, std::byte* scratch) const {
    const auto add = [&](const Dims& dims) {
      const int64_t offset = layout.add(dims.elements() * kWordBytes);
      return scratch != nullptr ? scratch + offset : nullptr;
    };
    Buffers buffers{};
    std::ranges::copy(inputs, buffers.operands.begin());
    for (size_t i = 0; i < dequantizers_.size(); ++i)
      buffers.operands[i] = {DType::Float32, inputs[i].dims, add(inputs[i].dims)};
    for (size_t i = 0; i < finishes_.size(); ++i) buffers.floats[i] = add(result);
    return buffers;
  }

  std::vector<InnerKernel> dequantizers_;
  InnerKernel inner_;
  std::vector<InnerKernel> finishes_;
};

/// Whether multiplying the int16 levels as they are beats two products of bytes.
bool multipliesWords(const Q8Params& params, const Size& depth, const Request& request) {
  return params.aZeroPoint == 0 && request.dtype(1) == DType::Int8 &&
         request.loops.products.byteSpeedup <= 2 && depth.range().max <= kMaxExactDepth;
}

bool multipliesWords(const Q8<MatmulOp>& op, const Request& request) {
  return multipliesWords(op.params, request.operands[0].type.shape.back(), request);
}

bool multipliesWords(const Q8<ConvOp>& op, const Request& request) {
  const KernelOperand& weights = request.operands[1];
  const Shape& shape = weights.type.shape;
  return multipliesWords(op.params, elementCount(std::span(shape).subspan(1)), request) &&
         !(request.allowsWinograd && suitsWinograd(op.op, weights.constant)) &&
         (!isDepthwise(op.op, shape) || suitsSliding(op, request));
}

template <class Product>
KernelPtr makeWideProduct(const Q8<Product>& op, const Request& request) {
  if (op.params.dtype == DType::Int16) return std::make_unique<ThroughFloat>(op, request);
  return multipliesWords(op, request) ? nullptr : makeProductOfPlanes(op, request);
}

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
  if (const auto* q8 = op.as<Q8<MatmulOp>>(); isWide(q8)) return makeWideProduct(*q8, request);
  if (const auto* q8 = op.as<Q8<ConvOp>>(); isWide(q8)) return makeWideProduct(*q8, request);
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
