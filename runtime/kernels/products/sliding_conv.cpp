#include <cstring>

#include "runtime/kernels/products/conv.h"
#include "runtime/kernels/products/epilogue.h"
#include "runtime/kernels/products/weight_store.h"

namespace q8c::kernels {
namespace {

SlidingLoop slidingLoopFor(const Q8<ConvOp>& op, const Request& request) {
  const Tensor* weights = request.operands[1].constant;
  if (request.loops.sliding == nullptr || weights == nullptr || isFloat(weights->dtype) ||
      !isDepthwise(op.op, request.operands[1].type.shape) || op.op.groups < kPanelColumns ||
      weights->dims[1] != weights->dims[2] || op.op.sliding.dilation[1] != 1)
    return nullptr;
  return request.loops.sliding(weights->dims[1], op.op.sliding.stride[1], request.dtype(0));
}

/// A depthwise convolution of int8 or int16 that reads the image where it lies.
class SlidingConvKernel final : public ProductKernel {
 public:
  SlidingConvKernel(const Q8<ConvOp>& op, const Request& request, SlidingLoop loop)
      : ProductKernel(op.params),
        sliding_(op.op.sliding),
        loop_(loop),
        epilogue_(op.params, op.op.groups, request) {
    const Tensor& weights = *request.operands[1].constant;
    const int64_t channels = weights.dims[0];
    const int64_t side = weights.dims[1];
    const int64_t bands = divideUp(channels, kPanelColumns);
    const int64_t bandBytes = slidingLines(side) * kPanelLineBytes;
    weights_ = request.store.allocate(bands * bandBytes);
    std::memset(weights_.get(), 0, bands * bandBytes);
    for (int64_t i = 0; i < bands * kPanelColumns; ++i) {
      const int64_t channel =
          startOfBand(i / kPanelColumns, kPanelColumns, channels) + i % kPanelColumns;
      const int8_t* weight = weights.values<int8_t>().data() + channel * side * side;
      auto* word = reinterpret_cast<int16_t*>(weights_.get() + i / kPanelColumns * bandBytes +
                                              slidingPlaceOf(i % kPanelColumns) * kWordBytes);
      for (int64_t y = 0; y < side; ++y) {
        for (int64_t x = 0; x < side; ++x) {
          const int64_t half = y + 1 < side ? x * (side - 1) + y : side * (side - 1) + x + 1;
          word[half / 2 * 2 * kPanelColumns + half % 2] =
              static_cast<int16_t>(*weight++ - op.params.bZeroPoint);
        }
      }
    }
  }

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> inputs, const Dims& resultDims,
                                    int threads) const override {
    return plan(inputs[0], resultDims, threads).scratch.bytes();
  }

  [[nodiscard]] KernelTraits traits() const override { return {.holdsWeights = true}; }

  void multiply(const KernelCall& call, Quantization a) const override {
    const TensorView& images = call.inputs[0];
    const Dims& dims = call.resultDims;
    const int64_t rowBytes = rowBytesOf(images);
    const int64_t side = call.inputs[1].dims[1];
    const Plan p = plan(images, dims, threadsOf(call.pool));
    const ResultWriter writer = epilogue_.writerFor(call, a.scale, call.scratch + p.terms);
    const int64_t top = call.skippedPadding - sliding_.padding[0];
    if (top < 0 || top + (dims[1] - 1) * sliding_.stride[0] + (side - 1) * sliding_.dilation[0] >=
                       images.dims[1])
      std::memset(call.scratch + p.padding, a.zeroPoint, rowBytes);
    forEachItem(
        call.pool, dims[0] * dims[1], dims[2] * dims[3] * side, [&](int64_t index, int thread) {
          SlidingRow row{.rows = {},
                         .zeroPoint = a.zeroPoint,
                         .left = sliding_.padding[1],
                         .width = images.dims[2],
                         .channels = dims[3],
                         .pixels = dims[2],
                         .firstChannel = 0,
                         .bands = 0,
                         .weights = weights_.get(),
                         .sums = p.sums.of(thread, call.scratch)};
          for (int64_t tap = 0; tap < side; ++tap) {
            const int64_t y =
                top + index % dims[1] * sliding_.stride[0] + tap * sliding_.dilation[0];
            row.rows[tap] =
                y < 0 || y >= images.dims[1]
                    ? call.scratch + p.padding
                    : bytesOf(images) + (index / dims[1] * images.dims[1] + y) * rowBytes;
          }
          for (int64_t band = 0; band * kPanelColumns < dims[3]; band += row.bands) {
            row.firstChannel = startOfBand(band, kPanelColumns, dims[3]);
            row.bands = std::clamp<int64_t>(dims[3] / kPanelColumns - band, 1, p.bandsAtOnce);
            loop_(row);
            writer.write(DType::Int32, row.sums, index * dims[2], dims[2], row.firstChannel,
                         row.bands * kPanelColumns, dims[2] * kPanelLineBytes);
            row.weights += row.bands * slidingLines(side) * kPanelLineBytes;
          }
        });
  }

 private:
  struct Plan {
    int64_t bandsAtOnce;
    ScratchLayout scratch{};
    int64_t padding = 0;
    int64_t terms = 0;
    ScratchLayout::PerThread sums{};
  };

  [[nodiscard]] Plan plan(const TensorView& images, const Dims& dims, int threads) const {
    constexpr int64_t kCachedLines = 128;
    Plan p{roundUp(divideUp(kCachedLines, dims[2]), 2)};
    p.padding = p.scratch.add(rowBytesOf(images));
    p.terms = p.scratch.add(epilogue_.scratchBytes(dims));
    p.sums = p.scratch.addPerThread(p.bandsAtOnce * dims[2] * kPanelLineBytes, threads);
    return p;
  }

  static int64_t rowBytesOf(const TensorView& images) {
    return images.dims.product(2, 4) * widthOf(images.dtype);
  }

  Sliding sliding_;
  SlidingLoop loop_;
  Epilogue epilogue_;
  std::shared_ptr<std::byte> weights_;
};

}  // namespace

bool suitsSliding(const Q8<ConvOp>& op, const Request& request) {
  return slidingLoopFor(op, request) != nullptr;
}

ProductPtr makeSlidingConv(const Q8<ConvOp>& op, const Request& request) {
  const SlidingLoop loop = slidingLoopFor(op, request);
  return loop != nullptr ? std::make_unique<SlidingConvKernel>(op, request, loop) : nullptr;
}

}  // namespace q8c::kernels
