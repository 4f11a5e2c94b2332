#include <optional>

#include "runtime/kernels/factories.h"
#include "runtime/kernels/products/requantization.h"
#include "runtime/kernels/tensors/pool_spans.h"
#include "runtime/kernels/work.h"

namespace q8c::kernels {
namespace {

PoolSpan slidingSpan(const PoolWindow& window, const KernelCall& call, int axis, int64_t output) {
  return kernels::slidingSpan(window, axis, call.inputs[0].dims[axis + 1], output,
                              axis == 0 ? call.skippedPadding : 0);
}

/// Folds whole image rows first, so that most of the work is on long vectors.
class MaxPoolKernel final : public Kernel {
 public:
  MaxPoolKernel(PoolWindow window, const Request& request)
      : window_(std::move(window)), fold_(request.loops.fold(ReduceFn::Max, request.dtype(0))) {}

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> inputs, const Dims& /*resultDims*/,
                                    int threads) const override {
    return foldedRow(inputs[0]).bytes * threads;
  }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const TensorView& image = call.inputs[0];
    const Dims& dims = call.resultDims;
    const Ints& dilation = window_.sliding.dilation;
    const int64_t channels = dims[3];
    const int64_t pixelBytes = channels * widthOf(image.dtype);
    const int64_t rowLength = image.dims[2] * channels;
    const ScratchLayout::PerThread buffers = foldedRow(image);

    const auto poolRow = [&](int64_t row, int thread) {
      const PoolSpan down = slidingSpan(window_, call, 0, row % dims[1]);
      const int64_t firstRow = row / dims[1] * image.dims[1] + down.first;
      std::byte* folded = buffers.of(thread, call.scratch);
      fold_.rows(folded, true, bytesOf(image) + firstRow * image.dims[2] * pixelBytes, down.count,
                 dilation[0] * rowLength, rowLength);
      for (int64_t x = 0; x < dims[2]; ++x) {
        const PoolSpan across = slidingSpan(window_, call, 1, x);
        fold_.rows(static_cast<std::byte*>(call.result) + (row * dims[2] + x) * pixelBytes, true,
                   folded + across.first * pixelBytes, across.count, dilation[1] * channels,
                   channels);
      }
    };
    forEachItem(call.pool, dims[0] * dims[1], rowLength, poolRow);
    return {};
  }

 private:
  static ScratchLayout::PerThread foldedRow(const TensorView& image) {
    return ScratchLayout().addPerThread(image.dims.product(2, 4) * widthOf(image.dtype), 1);
  }

  PoolWindow window_;
  Fold fold_;
};

class Int8MaxPoolKernel final : public Kernel {
 public:
  Int8MaxPoolKernel(PoolWindow window, const Loops& loops)
      : window_(std::move(window)), loops_(loops) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const Dims& image = call.inputs[0].dims;
    const Dims& dims = call.resultDims;
    const Sliding& sliding = window_.sliding;
    const int64_t channels = dims[3];
    const int64_t reach = (window_.kernel[1] - 1) * sliding.dilation[1];
    forEachItem(call.pool, dims[0] * dims[1], dims[2] * channels, [&](int64_t row, int /*thread*/) {
      const PoolSpan down = slidingSpan(window_, call, 0, row % dims[1]);
      const int64_t firstRow = row / dims[1] * image[1] + down.first;
      for (int64_t x = 0; x < dims[2];) {
        const PoolSpan across = slidingSpan(window_, call, 1, x);
        // All whole windows go at once.
        const int64_t windows =
            across.count < window_.kernel[1]
                ? 1
                : std::min(dims[2] - x,
                           (image[2] - 1 - reach - across.first) / sliding.stride[1] + 1);
        loops_.maxOfWindows({.first = static_cast<const int8_t*>(call.inputs[0].data) +
                                      (firstRow * image[2] + across.first) * channels,
                             .channels = channels,
                             .tapRows = down.count,
                             .tapRowStep = sliding.dilation[0] * image[2] * channels,
                             .tapColumns = across.count,
                             .tapColumnStep = sliding.dilation[1] * channels,
                             .windows = windows,
                             .windowStep = sliding.stride[1] * channels},
                            static_cast<int8_t*>(call.result) + (row * dims[2] + x) * channels);
        x += windows;
      }
    });
    return {};
  }

 private:
  PoolWindow window_;
  const Loops& loops_;
};

/// Sums in doubles, which are exact for int8 and accurate for floats over any window.
class AveragePoolKernel final : public Kernel {
 public:
  /// Without an op the windows are adaptive. Floats take the default parameters.
  AveragePoolKernel(std::optional<AvgPoolOp> op, Q8Params params, const Request& request)
      : op_(std::move(op)),
        params_(std::move(params)),
        range_(resultRange(params_)),
        sum_(isFloat(request.dtype(0)) ? request.loops.fold(ReduceFn::Sum, DType::Float32).rows
                                       : request.loops.sumInt8Rows),
        finish_(isFloat(params_.dtype) ? request.loops.clamp : request.loops.quantize) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const Dims& dims = call.resultDims;
    // A global pool has few pixels, so its threads share the channels.
    const int64_t parts = divideUp(threadsOf(call.pool), dims.product(0, 3));
    const int64_t chunk = std::min(kChunk, roundUp(divideUp(dims[3], parts), kAlignment));
    const int64_t chunks = divideUp(dims[3], chunk);
    const int64_t items = dims.product(0, 3) * chunks;
    const int64_t elements = std::max(call.inputs[0].elements(), dims.elements());
    forEachItem(call.pool, items, elements / items, [&](int64_t item, int /*thread*/) {
      const int64_t channel = item % chunks * chunk;
      average(call, item / chunks, channel, std::min(chunk, dims[3] - channel));
    });
    return {};
  }

 private:
  static constexpr int64_t kChunk = 256;

  [[nodiscard]] PoolSpan span(const KernelCall& call, int axis, int64_t output) const {
    const int64_t size = call.inputs[0].dims[axis + 1];
    return op_ ? slidingSpan(op_->window, call, axis, output)
               : adaptiveSpan(output, call.resultDims[axis + 1], size);
  }

  void average(const KernelCall& call, int64_t pixel, int64_t channel, int64_t length) const {
    const TensorView& image = call.inputs[0];
    const Dims& dims = call.resultDims;
    const PoolSpan down = span(call, 0, pixel / dims[2] % dims[1]);
    const PoolSpan across = span(call, 1, pixel % dims[2]);
    const int64_t firstRow = pixel / dims[2] / dims[1] * image.dims[1] + down.first;

    double totals[kChunk];
    std::fill_n(totals, length,
                static_cast<double>(-params_.aZeroPoint * down.count * across.count));
    // Whole rows of the image adjoin.
    const int64_t rows = across.count == image.dims[2] ? down.count : 1;
    for (int64_t row = firstRow; row < firstRow + down.count; row += rows) {
      const int64_t first = (row * image.dims[2] + across.first) * dims[3] + channel;
      sum_(totals, false, bytesOf(image) + first * widthOf(image.dtype), rows * across.count,
           dims[3], length);
    }

    const double scale =
        params_.aScale / static_cast<double>(divisorOf(op_ ? &*op_ : nullptr, down, across));
    // A float's sum is scaled before it is rounded, as it may be too large for a float.
    const double early = isFloat(image.dtype) ? scale : 1;
    const float multiplier = isFloat(image.dtype) ? 1 : multiplierFor(scale, params_);
    float sums[kChunk];
    for (int64_t i = 0; i < length; ++i) sums[i] = static_cast<float>(totals[i] * early);
    const void* input = sums;
    const int64_t first = pixel * dims[3] + channel;
    finish_(&input, static_cast<std::byte*>(call.result) + first * widthOf(params_.dtype), length,
            {.aMultiplier = multiplier, .range = range_});
  }

  std::optional<AvgPoolOp> op_;
  Q8Params params_;
  ResultRange range_;
  decltype(Fold::rows) sum_;
  MapLoop finish_;
};

}  // namespace

KernelPtr make(const MaxPoolOp& op, const Request& request) {
  if (!isFloat(request.dtype(0)))
    return std::make_unique<Int8MaxPoolKernel>(op.window, request.loops);
  return std::make_unique<MaxPoolKernel>(op.window, request);
}

KernelPtr make(const Q8<AvgPoolOp>& op, const Request& request) {
  return std::make_unique<AveragePoolKernel>(op.op, op.params, request);
}

KernelPtr make(const Q8<AdaptiveAvgPoolOp>& op, const Request& request) {
  return std::make_unique<AveragePoolKernel>(std::nullopt, op.params, request);
}

KernelPtr make(const AvgPoolOp& op, const Request& request) {
  return make(Q8<AvgPoolOp>{op}, request);
}

KernelPtr make(const AdaptiveAvgPoolOp& op, const Request& request) {
  return make(Q8<AdaptiveAvgPoolOp>{op}, request);
}

}  // namespace q8c::kernels
