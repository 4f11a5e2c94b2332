#include <cstring>

#include "runtime/kernels/products/conv.h"
#include "runtime/kernels/products/epilogue.h"
#include "runtime/kernels/products/packing.h"

namespace q8c::kernels {
namespace {

/// Works on slabs: a band of padded rows of kPanelColumns channels, as floats. Those sum a few
/// int8 exactly.
class DepthwiseKernel final : public ProductKernel {
 public:
  DepthwiseKernel(const Q8<ConvOp>& op, const Request& request)
      : ProductKernel(op.params),
        sliding_(op.op.sliding),
        copyPixels_(request.loops.slab(request.dtype(0))),
        weights_(request.operands[1].constant, packing(request.operands[1].type.exampleDims()),
                 op.params.bZeroPoint, {}, request),
        epilogue_(op.params, op.op.groups, request) {}

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> inputs, const Dims& resultDims,
                                    int threads) const override {
    return plan(inputs, resultDims, threads).scratch.bytes();
  }

  [[nodiscard]] KernelTraits traits() const override {
    return {.holdsWeights = weights_.constantPanels() != nullptr};
  }

  void multiply(const KernelCall& call, Quantization a) const override {
    const Plan p = plan(call.inputs, call.resultDims, threadsOf(call.pool));
    const Dims& dims = call.resultDims;
    const Dims& weight = call.inputs[1].dims;
    const ResultWriter writer = epilogue_.writerFor(call, a.scale, call.scratch + p.terms);
    const std::byte* panels =
        weights_.panels(call.inputs[1], p.packing, call.scratch + p.panels, call.pool);
    const int64_t slabs = p.packing.panelsPerMatrix();
    const int64_t bands = divideUp(dims[1], p.bandRows);

    const std::span taps(reinterpret_cast<int64_t*>(call.scratch + p.taps), p.packing.depth());
    for (int64_t tap = 0; tap < std::ssize(taps); ++tap) {
      taps[tap] = kPanelColumns * (tap / weight[2] * sliding_.dilation[0] * p.slabWidth +
                                   tap % weight[2] * sliding_.dilation[1]);
    }

    const auto convolveSlab = [&](int64_t item, int thread) {
      const int64_t channel = item % slabs * kPanelColumns;
      const int64_t channels = std::min(kPanelColumns, dims[3] - channel);
      const int64_t image = item / slabs / bands;
      const int64_t firstRow = item / slabs % bands * p.bandRows;
      const int64_t rows = std::min(p.bandRows, dims[1] - firstRow);
      auto* slab = reinterpret_cast<float*>(p.slab.of(thread, call.scratch));
      auto* sums = reinterpret_cast<float*>(p.sums.of(thread, call.scratch));

      const int64_t top = firstRow * sliding_.stride[0] - sliding_.padding[0] + call.skippedPadding;
      for (int64_t y = 0; y < inputsFor(rows, weight, 0); ++y) {
        stageRow(call.inputs[0], a.zeroPoint, image, top + y, channel, p.slabWidth,
                 slab + y * p.slabWidth * kPanelColumns);
      }
      for (int64_t row = 0; row < rows; ++row) {
        writer.loops.depthwise(
            {.slab = slab + row * sliding_.stride[0] * p.slabWidth * kPanelColumns,
             .pixels = dims[2],
             .pixelStep = sliding_.stride[1],
             .weights = reinterpret_cast<const float*>(panels) + channel * p.packing.depth(),
             .taps = taps,
             .sums = sums + row * dims[2] * kPanelColumns});
      }
      writer.write(DType::Float32, sums, (image * dims[1] + firstRow) * dims[2], rows * dims[2],
                   channel, channels);
    };
    forEachItem(call.pool, dims[0] * bands * slabs, p.slab.bytes / kWordBytes, convolveSlab);
  }

 private:
  struct Plan {
    Packing packing;
    int64_t slabWidth = 0;
    int64_t bandRows = 0;
    ScratchLayout scratch{};
    int64_t panels = 0;
    int64_t terms = 0;
    int64_t taps = 0;
    ScratchLayout::PerThread slab{};
    ScratchLayout::PerThread sums{};
  };

  static Packing packing(const Dims& weight) {
    return {.packedType = DType::Float32,
            .matrices = 1,
            .columns = weight[0],
            .runs = 1,
            .runLength = weight[1] * weight[2],
            .transposed = true};
  }

  /// How many padded rows (axis 0) or columns (axis 1) that many outputs read.
  [[nodiscard]] int64_t inputsFor(int64_t outputs, const Dims& weight, int axis) const {
    return (outputs - 1) * sliding_.stride[axis] +
           (weight[axis + 1] - 1) * sliding_.dilation[axis] + 1;
  }

  [[nodiscard]] Plan plan(std::span<const TensorView> inputs, const Dims& resultDims,
                          int threads) const {
    constexpr int64_t kSlabBytes = int64_t{32} << 10;
    // Adjacent bands stage the same rows again, which thinner ones would not repay.
    constexpr int64_t kMinBandRows = 4;
    const Dims& weight = inputs[1].dims;
    Plan p{packing(weight)};
    const int64_t group = depthwiseGroupFor(resultDims[2], sliding_.stride[1]);
    p.slabWidth = std::max(inputsFor(roundUp(resultDims[2], group), weight, 1),
                           sliding_.padding[1] + inputs[0].dims[2]);
    const int64_t rowBytes = p.slabWidth * kPanelLineBytes;
    p.bandRows =
        std::min(resultDims[1], std::max(kMinBandRows, kSlabBytes / rowBytes / sliding_.stride[0]));
    p.panels = p.scratch.add(weights_.scratchBytes(p.packing));
    p.terms = p.scratch.add(epilogue_.scratchBytes(resultDims));
    p.taps = p.scratch.add(p.packing.depth() * int64_t{sizeof(int64_t)});
    p.slab = p.scratch.addPerThread(inputsFor(p.bandRows, weight, 0) * rowBytes, threads);
    p.sums = p.scratch.addPerThread(
        (p.bandRows * resultDims[2] + kDepthwisePixels) * kPanelLineBytes, threads);
    return p;
  }

  void stageRow(const TensorView& images, int32_t zeroPoint, int64_t image, int64_t y,
                int64_t channel, int64_t slabWidth, float* row) const {
    const Dims& dims = images.dims;
    const int64_t channels = std::min(kPanelColumns, dims[3] - channel);
    const int64_t left = sliding_.padding[1];
    const bool inside = y >= 0 && y < dims[1];
    if (inside && channels == kPanelColumns) {
      const int64_t right = left + dims[2];
      std::memset(row, 0, left * kPanelLineBytes);
      std::memset(row + right * kPanelColumns, 0, (slabWidth - right) * kPanelLineBytes);
    } else {
      std::memset(row, 0, slabWidth * kPanelLineBytes);
    }
    if (!inside) return;
    const int64_t first = (image * dims[1] + y) * dims[2] * dims[3] + channel;
    copyPixels_(bytesOf(images) + first * widthOf(images.dtype), dims[2], dims[3], channels,
                zeroPoint, row + left * kPanelColumns);
  }

  Sliding sliding_;
  SlabLoop copyPixels_;
  PackedWeights weights_;
  Epilogue epilogue_;
};

}  // namespace

ProductPtr makeDepthwiseConv(const Q8<ConvOp>& op, const Request& request) {
  const Shape& weight = request.operands[1].type.shape;
  if (!isDepthwise(op.op, weight)) return nullptr;
  if (!isFloat(request.dtype(0)) &&
      !provablyLess(weight[1] * weight[2], kMaxDepthOfFloatSums + 1)) {
    return nullptr;
  }
  return std::make_unique<DepthwiseKernel>(op, request);
}

}  // namespace q8c::kernels
