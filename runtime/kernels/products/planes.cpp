// An int16 level is 256 * high + low + 128 for two int8 values, so its product is the sum of
// theirs. They share the packed weights.

#include "runtime/kernels/products/epilogue.h"
#include "runtime/kernels/products/packing.h"
#include "runtime/kernels/wide.h"

namespace q8c::kernels {
namespace {

struct Plane {
  int64_t index;
  double weight;
  int64_t zeroPoint;
};

/// Leaves the operand as one of them.
std::vector<Plane> planesOf(KernelOperand& operand, int64_t zeroPoint) {
  if (operand.type.dtype == DType::Int8) return {{0, 1, zeroPoint}};
  operand = {{DType::Int8, operand.type.shape}};
  return {{0, 256, zeroPoint >> 8}, {1, 1, (zeroPoint & UINT8_MAX) + INT8_MIN}};
}

void splitLevels(const int16_t* levels, int64_t count, int8_t* __restrict highs,
                 int8_t* __restrict lows) {
  for (int64_t i = 0; i < count; ++i) {
    highs[i] = static_cast<int8_t>(levels[i] >> 8);
    lows[i] = static_cast<int8_t>((levels[i] & UINT8_MAX) + INT8_MIN);
  }
}

class PlanesProduct final : public Kernel {
 public:
  template <class Product>
  PlanesProduct(const Q8<Product>& op, const Size& channels, DType sumType, const Request& request)
      : aScale_(op.params.aScale), sumType_(sumType), epilogue_(op.params, channels, request) {
    std::array operands{request.operands[0], request.operands[1]};
    const std::vector<Plane> firsts = planesOf(operands[0], op.params.aZeroPoint);
    const std::vector<Plane> seconds = planesOf(operands[1], op.params.bZeroPoint);
    for (const Plane& a : firsts) {
      for (const Plane& b : seconds) {
        const Q8Params params{
            .aZeroPoint = a.zeroPoint, .bZeroPoint = b.zeroPoint, .dtype = sumType_};
        terms_.push_back({{Q8<Product>{op.op, params}, operands, request},
                          {a.index, b.index},
                          a.weight * b.weight});
      }
    }
  }

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> inputs, const Dims& resultDims,
                                    int threads) const override {
    const Layout layout = layOut(inputs, resultDims);
    size_t most = 0;
    for (const Term& term : terms_) {
      most = std::max(most, term.inner.kernel->scratchBytes(
                                operandsOf(term, inputs, layout, nullptr), resultDims, threads));
    }
    return layout.end + most;
  }

  [[nodiscard]] KernelTraits traits() const override { return terms_[0].inner.kernel->traits(); }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const Layout layout = layOut(call.inputs, call.resultDims);
    for (size_t i = 0; i < 2; ++i) {
      if (call.inputs[i].dtype == DType::Int16)
        split(call.inputs[i], call.scratch + layout.planes[i], call.pool);
    }
    for (size_t i = 0; i < terms_.size(); ++i) {
      terms_[i].inner.run(
          call, operandsOf(terms_[i], call.inputs, layout, call.scratch), call.resultDims,
          call.scratch + layout.sums.offset + i * layout.sums.bytes, call.scratch + layout.end);
    }
    const ResultWriter writer = epilogue_.writerFor(call, aScale_, call.scratch + layout.terms);
    const int64_t rows = call.resultDims.elements() / writer.rowStride;
    forEachItem(call.pool, divideUp(rows, kRows), kRows * writer.rowStride,
                [&](int64_t item, int /*thread*/) {
                  const int64_t count = std::min(kRows, rows - item * kRows);
                  if (isFloat(sumType_))
                    return combine<float>(layout, call.scratch, writer, item * kRows, count);
                  combine<int32_t>(layout, call.scratch, writer, item * kRows, count);
                });
    return {};
  }

 private:
  static constexpr int64_t kRows = 32;

  struct Term {
    InnerKernel inner;
    /// Which plane of each operand it reads.
    std::array<int64_t, 2> planes;
    double weight;
  };
  struct Layout {
    std::array<int64_t, 2> planes{};
    /// A buffer for each term.
    ScratchLayout::PerThread sums{};
    int64_t terms = 0;
    size_t end = 0;
  };

  [[nodiscard]] Layout layOut(std::span<const TensorView> inputs, const Dims& result) const {
    ScratchLayout scratch;
    Layout layout;
    for (size_t i = 0; i < 2; ++i)
      layout.planes[i] =
          scratch.add(inputs[i].dtype == DType::Int16 ? 2 * inputs[i].elements() : 0);
    layout.sums =
        scratch.addPerThread(result.elements() * kWordBytes, static_cast<int>(terms_.size()));
    layout.terms = scratch.add(epilogue_.scratchBytes(result));
    layout.end = scratch.bytes();
    return layout;
  }

  static std::array<TensorView, 2> operandsOf(const Term& term, std::span<const TensorView> inputs,
                                              const Layout& layout, const std::byte* scratch) {
    std::array operands{inputs[0], inputs[1]};
    for (size_t i = 0; i < 2; ++i) {
      if (std::exchange(operands[i].dtype, DType::Int8) == DType::Int16 && scratch != nullptr)
        operands[i].data = scratch + layout.planes[i] + term.planes[i] * operands[i].bytes();
    }
    return operands;
  }

  static void split(const TensorView& operand, std::byte* planes, ThreadPool& pool) {
    constexpr int64_t kRun = 4096;
    const std::span<const int16_t> levels = operand.values<int16_t>();
    auto* highs = reinterpret_cast<int8_t*>(planes);
    forEachItem(pool, divideUp(std::ssize(levels), kRun), kRun, [&](int64_t item, int /*thread*/) {
      const int64_t first = item * kRun;
      splitLevels(levels.data() + first, std::min(kRun, std::ssize(levels) - first), highs + first,
                  highs + levels.size() + first);
    });
  }

  /// Doubles hold the exact sum, which is then rounded once, as any other product's is.
  template <class Sum>
  void combine(const Layout& layout, std::byte* scratch, const ResultWriter& writer,
               int64_t firstRow, int64_t rows) const {
    for (int64_t column = 0; column < writer.rowStride; column += kPanelColumns) {
      const int64_t columns = std::min(kPanelColumns, writer.rowStride - column);
      float rounded[kRows][kPanelColumns];
      for (int64_t row = 0; row < rows; ++row) {
        double totals[kPanelColumns] = {};
        for (int term = 0; term < std::ssize(terms_); ++term) {
          const Sum* sums = reinterpret_cast<const Sum*>(layout.sums.of(term, scratch)) +
                            (firstRow + row) * writer.rowStride + column;
          for (int64_t i = 0; i < columns; ++i) totals[i] += terms_[term].weight * sums[i];
        }
        std::copy_n(totals, kPanelColumns, rounded[row]);
      }
      writer.write(DType::Float32, rounded, firstRow, rows, column, columns);
    }
  }

  float aScale_;
  DType sumType_;
  Epilogue epilogue_;
  std::vector<Term> terms_;
};

/// For a depth that may or may not be one that int32 can sum.
class EitherDepth final : public Kernel {
 public:
  EitherDepth(KernelPtr shallow, KernelPtr deep, bool isConvolution)
      : shallow_(std::move(shallow)), deep_(std::move(deep)), isConvolution_(isConvolution) {}

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> inputs, const Dims& resultDims,
                                    int threads) const override {
    return kernelFor(inputs).scratchBytes(inputs, resultDims, threads);
  }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    return kernelFor(call.inputs).run(call);
  }

 private:
  [[nodiscard]] const Kernel& kernelFor(std::span<const TensorView> inputs) const {
    const int64_t depth = isConvolution_ ? inputs[1].dims.product(1, 4) : inputs[0].dims.back();
    return depth <= kMaxExactDepth ? *shallow_ : *deep_;
  }

  KernelPtr shallow_;
  KernelPtr deep_;
  bool isConvolution_;
};

/// The planes' sums are floats where those are exact, as a depthwise convolution may have nothing
/// else, and where int32 would wrap.
template <class Product>
KernelPtr makePlanes(const Q8<Product>& op, const Size& channels, const Size& depth,
                     const Request& request) {
  const auto withSums = [&](DType type) {
    return std::make_unique<PlanesProduct>(op, channels, type, request);
  };
  const auto [least, most] = depth.range();
  if (most <= kMaxDepthOfFloatSums || least > kMaxExactDepth) return withSums(DType::Float32);
  if (most <= kMaxExactDepth) return withSums(DType::Int32);
  return std::make_unique<EitherDepth>(withSums(DType::Int32), withSums(DType::Float32),
                                       std::is_same_v<Product, ConvOp>);
}

}  // namespace

KernelPtr makeProductOfPlanes(const Q8<MatmulOp>& op, const Request& request) {
  const TensorType& b = request.operands[1].type;
  return makePlanes(op, b.shape[op.op.columnAxis(b.rank())], request.operands[0].type.shape.back(),
                    request);
}

KernelPtr makeProductOfPlanes(const Q8<ConvOp>& op, const Request& request) {
  const Shape& weight = request.operands[1].type.shape;
  return makePlanes(op, weight[0], elementCount(std::span(weight).subspan(1)), request);
}

}  // namespace q8c::kernels
