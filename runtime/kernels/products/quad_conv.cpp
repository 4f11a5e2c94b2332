#include <cstring>

#include "runtime/kernels/products/conv.h"
#include "runtime/kernels/products/epilogue.h"
#include "runtime/kernels/products/packing.h"
#include "runtime/kernels/products/weight_store.h"

namespace q8c::kernels {
namespace {

constexpr int64_t kMaxTapRows = 32;
/// Before its taps, a band has the sums' starts, the multipliers and the biases.
constexpr int64_t kBandTerms = 3;

/// A depthwise convolution from int8 to int8 that multiplies bytes, four rows of the window at
/// once.
class QuadConvKernel final : public ProductKernel {
 public:
  QuadConvKernel(const Q8<ConvOp>& op, const Request& request, std::span<const float> terms)
      : ProductKernel(op.params),
        sliding_(op.op.sliding),
        range_(resultRange(op.params)),
        loops_(request.loops.quads) {
    const Tensor& weights = *request.operands[1].constant;
    const Dims& dims = weights.dims;
    const int64_t taps = divideUp(dims[1], 4) * dims[2];
    // A spare row in the quads lets the next output row share them.
    rowsAtOnce_ = dims[1] % 4 != 0 && sliding_.stride[0] == sliding_.dilation[0] ? 2 : 1;
    const int64_t line = loops_.lineBytes();
    const int64_t bands = divideUp(dims[0], loops_.bandChannels);
    bandBytes_ = (kBandTerms + rowsAtOnce_ * taps) * line;
    bytes_ = bands * bandBytes_;
    bands_ = request.store.allocate(bytes_);
    std::memset(bands_.get(), 0, bytes_);

    const auto packChannel = [&](int64_t channel, std::byte* word) {
      const int8_t* weight = weights.values<int8_t>().data() + channel * dims[1] * dims[2];
      int32_t start = 0;
      for (int64_t y = 0; y < dims[1]; ++y) {
        for (int64_t x = 0; x < dims[2]; ++x, ++weight) {
          for (int64_t row = 0; row < rowsAtOnce_; ++row) {
            const int64_t tap = row * taps + (y + row) / 4 * dims[2] + x;
            word[(kBandTerms + tap) * line + (y + row) % 4] = static_cast<std::byte>(*weight);
          }
          start -= *weight * (static_cast<int32_t>(op.params.aZeroPoint) + kByteOffset);
        }
      }
      std::memcpy(word, &start, kWordBytes);
      std::memcpy(word + line, &terms[channel], kWordBytes);
      std::memcpy(word + 2 * line, &terms[dims[0] + channel], kWordBytes);
    };
    for (int64_t band = 0; band < bands; ++band) {
      for (int64_t i = 0; i < std::min(loops_.bandChannels, dims[0]); ++i) {
        packChannel(startOfBand(band, loops_.bandChannels, dims[0]) + i,
                    bands_.get() + band * bandBytes_ + loops_.placeOf(i) * kWordBytes);
      }
    }
  }

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> inputs, const Dims& /*resultDims*/,
                                    int threads) const override {
    return words(inputs).bytes * threads;
  }

  [[nodiscard]] KernelTraits traits() const override {
    return {.weightBytes = bytes_, .rowStep = rowsAtOnce_, .holdsWeights = true};
  }

  void multiply(const KernelCall& call, Quantization a) const override {
    const Dims& image = call.inputs[0].dims;
    const Dims& weight = call.inputs[1].dims;
    const Dims& dims = call.resultDims;
    const ScratchLayout::PerThread buffers = words(call.inputs);
    const int64_t steps = divideUp(dims[1], rowsAtOnce_);
    forEachItem(
        call.pool, dims[0] * steps, rowsAtOnce_ * dims[2] * dims[3], [&](int64_t step, int thread) {
          const int64_t row = step % steps * rowsAtOnce_;
          const int64_t count = std::min(rowsAtOnce_, dims[1] - row);
          const int8_t* rows[kMaxTapRows] = {};
          const int64_t top = row * sliding_.stride[0] - sliding_.padding[0] + call.skippedPadding;
          for (int64_t tap = 0; tap < weight[1] + count - 1; ++tap) {
            const int64_t y = top + tap * sliding_.dilation[0];
            if (y < 0 || y >= image[1]) continue;
            rows[tap] = static_cast<const int8_t*>(call.inputs[0].data) +
                        (step / steps * image[1] + y) * image[2] * image[3];
          }
          loops_.convolve({.rows = rows,
                           .quads = divideUp(weight[1], 4),
                           .channels = dims[3],
                           .left = sliding_.padding[1],
                           .width = image[2],
                           .paddedWidth = paddedWidth(image),
                           .zeroPoint = a.zeroPoint,
                           .bands = bands_.get(),
                           .bandBytes = bandBytes_,
                           .tapColumns = weight[2],
                           .tapColumnStep = sliding_.dilation[1],
                           .pixels = dims[2],
                           .pixelStep = sliding_.stride[1],
                           .range = range_,
                           .result = static_cast<int8_t*>(call.result) +
                                     (step / steps * dims[1] + row) * dims[2] * dims[3],
                           .isPair = count == 2,
                           .scratch = buffers.of(thread, call.scratch)});
        });
  }

 private:
  [[nodiscard]] int64_t paddedWidth(const Dims& image) const {
    return sliding_.padding[1] + image[2] + sliding_.padding[3];
  }

  [[nodiscard]] ScratchLayout::PerThread words(std::span<const TensorView> inputs) const {
    return ScratchLayout().addPerThread(
        divideUp(inputs[1].dims[1], 4) * paddedWidth(inputs[0].dims) * loops_.lineBytes(), 1);
  }

  Sliding sliding_;
  ResultRange range_;
  QuadLoops loops_;
  std::shared_ptr<std::byte> bands_;
  int64_t rowsAtOnce_ = 1;
  int64_t bandBytes_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace

ProductPtr makeQuadConv(const Q8<ConvOp>& op, const Request& request) {
  const Tensor* weights = request.operands[1].constant;
  if (request.loops.quads.convolve == nullptr || weights == nullptr ||
      request.tactic.algorithm == Algorithm::Floats || request.dtype(0) != DType::Int8 ||
      !isDepthwise(op.op, request.operands[1].type.shape) || op.params.dtype != DType::Int8 ||
      op.params.bZeroPoint != 0 || weights->dims[1] > kMaxTapRows ||
      weights->dims.product(1, 3) > kMaxExactDepth) {
    return nullptr;
  }
  const Epilogue epilogue(op.params, op.op.groups, request);
  if (epilogue.constantTerms().empty()) return nullptr;
  return std::make_unique<QuadConvKernel>(op, request, epilogue.constantTerms());
}

}  // namespace q8c::kernels
