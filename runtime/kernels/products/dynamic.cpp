#include <cmath>

#include "runtime/kernels/products/product.h"
#include "runtime/kernels/products/requantization.h"
#include "runtime/kernels/work.h"
#include "support/memory.h"

// PT2E's dynamic quantization. A matmul quantizes rows and columns itself, as it reads them.
namespace q8c::kernels {
namespace {

constexpr int64_t kPiece = 4096;

/// Calls run(first, count, thread) for pieces of at most kPiece elements.
template <class Run>
void forEachChunk(ThreadPool& pool, int64_t elements, Run run) {
  forEachItem(pool, divideUp(elements, kPiece), kPiece, [&](int64_t chunk, int thread) {
    run(chunk * kPiece, std::min(kPiece, elements - chunk * kPiece), thread);
  });
}

/// Quantizes a whole tensor, or one image after another, with all threads working on each.
class DynamicQuantizer {
 public:
  DynamicQuantizer(const DynamicRoundOp& op, const Loops& loops) : op_(op), loops_(loops) {}

  static int64_t scratchBytes(int threads) {
    return roundUp(threads * int64_t{sizeof(Extent)}, kAlignment);
  }

  [[nodiscard]] int64_t spansIn(const Dims& dims) const {
    return op_.span == ScaleSpan::Image ? dims[0] : 1;
  }

  /// The sizes of one span of the operand, or of its part of a result.
  [[nodiscard]] Dims dimsOfSpan(Dims dims) const {
    if (op_.span == ScaleSpan::Image) dims[0] = 1;
    return dims;
  }

  /// Calls run(index, values, quantization) for each span of the call's first operand.
  template <class Run>
  [[nodiscard]] Status forEachSpan(const KernelCall& call, Run run) const {
    const TensorView& x = call.inputs[0];
    const int64_t length = dimsOfSpan(x.dims).elements();
    for (int64_t index = 0; index < spansIn(x.dims); ++index) {
      const std::span<const float> values = x.values<float>().subspan(index * length, length);
      const Quantization chosen = quantizationFor(extentOf(values, call), op_);
      if (op_.span == ScaleSpan::Tensor && std::isnan(chosen.scale)) {
        return Error{
            "dynamic quantization needs a finite range of values; check the inputs for NaN, "
            "infinity and overflow"};
      }
      run(index, values, chosen);
    }
    return {};
  }

  void quantize(const float* x, int64_t count, Quantization chosen, int8_t* levels) const {
    const void* inputs[] = {x};
    loops_.quantize(inputs, levels, count,
                    quantizeParams({chosen.scale, chosen.zeroPoint, op_.min, op_.max}));
  }

 private:
  [[nodiscard]] Extent extentOf(std::span<const float> x, const KernelCall& call) const {
    const std::span extents(reinterpret_cast<Extent*>(call.scratch), threadsOf(call.pool));
    std::fill(extents.begin(), extents.end(), Extent{});
    forEachChunk(call.pool, std::ssize(x), [&](int64_t first, int64_t count, int thread) {
      extents[thread].include(loops_.extent(x.data() + first, count));
    });
    Extent whole;
    for (const Extent& part : extents) whole.include(part);
    return whole;
  }

  DynamicRoundOp op_;
  const Loops& loops_;
};

class DynamicRoundKernel final : public Kernel {
 public:
  DynamicRoundKernel(const DynamicRoundOp& op, const Loops& loops)
      : op_(op), quantizer_(op, loops), loops_(loops) {}

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> /*inputs*/,
                                    const Dims& /*resultDims*/, int threads) const override {
    return DynamicQuantizer::scratchBytes(threads);
  }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    auto* result = static_cast<float*>(call.result);
    if (op_.span == ScaleSpan::MixedBlock) {
      roundMixedBlocks(call.inputs[0], result, call.pool);
    } else if (op_.span == ScaleSpan::Row || op_.span == ScaleSpan::Block) {
      roundRows(call.inputs[0], result, call.pool);
    } else if (op_.span == ScaleSpan::Column) {
      roundColumns(call.inputs[0], result, call.pool);
    } else {
      return quantizer_.forEachSpan(
          call, [&](int64_t index, std::span<const float> x, Quantization chosen) {
            forEachChunk(call.pool, std::ssize(x), [&](int64_t first, int64_t count, int) {
              round(x.data() + first, count, chosen, result + index * std::ssize(x) + first);
            });
          });
    }
    return {};
  }

 private:
  void round(const float* x, int64_t length, Quantization chosen, float* result) const {
    if (op_.isFine()) return roundFinely(x, length, chosen, result);
    int8_t levels[kPiece];
    for (int64_t first = 0; first < length; first += kPiece) {
      const int64_t count = std::min(kPiece, length - first);
      quantizer_.quantize(x + first, count, chosen, levels);
      loops_.dequantizeRow(levels, count, chosen.scale, chosen.zeroPoint, result + first);
    }
  }

  void roundFinely(const float* x, int64_t length, Quantization chosen, float* result) const {
    int16_t levels[kPiece];
    const MapParams params = quantizeParams({chosen.scale, chosen.zeroPoint, op_.min, op_.max});
    for (int64_t first = 0; first < length; first += kPiece) {
      const int64_t count = std::min(kPiece, length - first);
      loops_.quantizeAndMeasure(DType::Int16)(x + first, count, params, levels);
      for (int64_t i = 0; i < count; ++i)
        result[first + i] = static_cast<float>(levels[i] - chosen.zeroPoint) * chosen.scale;
    }
  }

  void roundMixedBlocks(const TensorView& x, float* result, ThreadPool& pool) const {
    forEachItem(
        pool, x.elements() / kBlockLength, kBlockLength, [&](int64_t block, int /*thread*/) {
          BlockValues values;
          std::copy_n(x.values<float>().data() + block * kBlockLength, kBlockLength,
                      values.begin());
          const BlockValues mixed = mixBlock(values);
          round(mixed.data(), kBlockLength,
                quantizationFor(loops_.extent(mixed.data(), kBlockLength), op_), values.data());
          std::ranges::transform(mixBlock(values), result + block * kBlockLength,
                                 [](float y) { return y / kBlockLength; });
        });
  }

  void roundRows(const TensorView& x, float* result, ThreadPool& pool) const {
    const int64_t length = x.dims.back();
    forEachItem(pool, x.elements() / length, length, [&](int64_t row, int /*thread*/) {
      const int64_t span = op_.span == ScaleSpan::Block ? kBlockLength : length;
      for (int64_t first = row * length, end = first + length; first < end; first += span) {
        const float* values = static_cast<const float*>(x.data) + first;
        const int64_t count = std::min(span, end - first);
        round(values, count, quantizationFor(loops_.extent(values, count), op_), result + first);
      }
    });
  }

  void roundColumns(const TensorView& x, float* result, ThreadPool& pool) const {
    const int64_t rows = x.dims[x.dims.rank() - 2];
    const int64_t columns = x.dims.back();
    const int64_t panels = divideUp(columns, kPanelColumns);
    forEachItem(pool, x.dims.product(0, x.dims.rank() - 2) * panels, rows * kPanelColumns,
                [&](int64_t panel, int /*thread*/) {
                  const int64_t column = panel % panels * kPanelColumns;
                  const int64_t first = panel / panels * rows * columns + column;
                  loops_.roundColumns({static_cast<const float*>(x.data) + first, rows, columns,
                                       std::min(kPanelColumns, columns - column)},
                                      op_, result + first);
                });
  }

  DynamicRoundOp op_;
  DynamicQuantizer quantizer_;
  const Loops& loops_;
};

/// Runs a product once for each span. Scratch holds the quantizer's part, the span's levels, and
/// then the product's part.
class DynamicProductKernel final : public Kernel {
 public:
  DynamicProductKernel(const DynamicQuantizer& quantizer, ProductPtr product, DType result)
      : quantizer_(quantizer), product_(std::move(product)), result_(result) {}

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> inputs, const Dims& resultDims,
                                    int threads) const override {
    const Dims dims = quantizer_.dimsOfSpan(inputs[0].dims);
    const Operands operands(inputs, {DType::Int8, dims, nullptr});
    return DynamicQuantizer::scratchBytes(threads) + alignUp(dims.elements()) +
           product_->scratchBytes(operands.views(), quantizer_.dimsOfSpan(resultDims), threads);
  }

  [[nodiscard]] KernelTraits traits() const override {
    return {.holdsWeights = product_->traits().holdsWeights};
  }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    std::byte* levels = call.scratch + DynamicQuantizer::scratchBytes(threadsOf(call.pool));
    const Operands operands(call.inputs,
                            {DType::Int8, quantizer_.dimsOfSpan(call.inputs[0].dims), levels});
    const Dims resultDims = quantizer_.dimsOfSpan(call.resultDims);
    return quantizer_.forEachSpan(
        call, [&](int64_t index, std::span<const float> x, Quantization chosen) {
          forEachChunk(call.pool, std::ssize(x), [&](int64_t first, int64_t count, int /*thread*/) {
            quantizer_.quantize(x.data() + first, count, chosen,
                                reinterpret_cast<int8_t*>(levels) + first);
          });
          std::byte* result = static_cast<std::byte*>(call.result) +
                              index * resultDims.elements() * widthOf(result_);
          product_->multiply({.op = call.op,
                              .inputs = operands.views(),
                              .resultDims = resultDims,
                              .result = result,
                              .scratch = levels + alignUp(x.size()),
                              .pool = call.pool,
                              .alarms = call.alarms},
                             chosen);
        });
  }

 private:
  /// The inputs with levels in place of the first.
  class Operands {
   public:
    Operands(std::span<const TensorView> inputs, const TensorView& levels) : count_(inputs.size()) {
      std::copy(inputs.begin(), inputs.end(), views_.begin());
      views_[0] = levels;
    }
    [[nodiscard]] std::span<const TensorView> views() const { return {views_.data(), count_}; }

   private:
    std::array<TensorView, 3> views_;
    size_t count_;
  };

  DynamicQuantizer quantizer_;
  ProductPtr product_;
  DType result_;
};

/// `inner` is the op that multiplies one span's levels.
template <class Product, class Inner>
KernelPtr makeSpanBySpan(const DynamicQ8<Product>& op, const Inner& inner, const Request& request) {
  std::vector<KernelOperand> operands(request.operands.begin(), request.operands.end());
  operands[0] = {{DType::Int8, operands[0].type.shape}};
  if (op.aSpan == ScaleSpan::Image) operands[0].type.shape[0] = 1;
  Request ofSpan = request;
  ofSpan.operands = operands;
  ofSpan.isDynamic = true;
  return std::make_unique<DynamicProductKernel>(DynamicQuantizer(op.rounding(), request.loops),
                                                makeProduct(inner, ofSpan),
                                                op.product.params.dtype);
}

}  // namespace

KernelPtr make(const DynamicRoundOp& op, const Request& request) {
  return std::make_unique<DynamicRoundKernel>(op, request.loops);
}

KernelPtr make(const DynamicQ8<MatmulOp>& op, const Request& request) {
  if (op.aSpan == ScaleSpan::Row) return makeProduct(op, request);
  return makeSpanBySpan(op, op, request);
}

KernelPtr make(const DynamicQ8<ConvOp>& op, const Request& request) {
  return makeSpanBySpan(op, op.product, request);
}

}  // namespace q8c::kernels
