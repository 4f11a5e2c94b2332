#include "runtime/kernels/products/conv.h"

#include <cstring>

#include "runtime/kernels/products/gemm.h"

namespace q8c::kernels {
namespace {

/// Their windows stay in the first cache.
constexpr int64_t kGatheredRows = 96;

/// Copies each window's runs end to end, and points at the copy. It moves whole pieces, and so
/// reads and writes a little further.
void gatherWindows(std::span<const std::byte*> windows, int64_t runs, int64_t runStep,
                   int64_t runBytes, std::byte* to) {
  const auto gather = [&](auto piece) {
    for (const std::byte*& window : windows) {
      const std::byte* from = std::exchange(window, to);
      for (int64_t run = 0; run < runs; ++run, from += runStep, to += runBytes)
        std::memcpy(to, from, piece);
    }
  };
  if (runBytes <= 16) return gather(std::integral_constant<size_t, 16>());
  if (runBytes <= 32) return gather(std::integral_constant<size_t, 32>());
  gather(std::integral_constant<size_t, kPanelLineBytes>());
}

/// Each output pixel is a row of a product, read in place from the padded image. Each group is a
/// product of its own.
class DirectConvKernel final : public ProductKernel {
 public:
  DirectConvKernel(const Q8<ConvOp>& op, const Request& request)
      : ProductKernel(op.params),
        op_(op.op),
        tactic_(request.tactic),
        gathers_(!isFloat(request.dtype(0)) && request.operands[1].constant != nullptr &&
                 hasShortRuns(op.op, request.operands[1].type.exampleDims())),
        weights_(request.operands[1].constant,
                 packing(request.operands[1].type.exampleDims(), request.dtype(0)),
                 op.params.bZeroPoint,
                 boundsOf(request.dtype(0), op.params,
                          elementCount(std::span(request.operands[1].type.shape).subspan(1))),
                 request),
        operands_(weights_.multiplier().operands),
        epilogue_(op.params, request.operands[1].type.shape[0], request) {}

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> inputs, const Dims& resultDims,
                                    int threads) const override {
    return plan(inputs, resultDims, threads).scratch.bytes();
  }

  [[nodiscard]] KernelTraits traits() const override {
    return {.weightBytes = weights_.bytes(),
            .copyWidth = operands_ == DType::Int16 ? 2 : 1,
            .holdsWeights = weights_.constantPanels() != nullptr};
  }

  void multiply(const KernelCall& call, Quantization a) const override {
    const Plan p = plan(call.inputs, call.resultDims, threadsOf(call.pool));
    const Dims& dims = call.resultDims;
    const Dims& weight = call.inputs[1].dims;
    const Sliding& sliding = op_.sliding;
    const ResultWriter writer = epilogue_.writerFor(call, a.scale, call.scratch + p.terms);
    const std::byte* panels =
        weights_.panels(call.inputs[1], p.packing, call.scratch + p.panels, call.pool);
    const std::byte* images =
        p.images.stage(call, writer.loops, a.zeroPoint, call.scratch + p.pixels);
    const int64_t rowStep = p.images.offsetOf(0, sliding.dilation[0], 0);
    const Runs runs = gathers_ ? Runs{.words = p.packing.runWords()}
                               : Runs{.words = p.packing.runWords(),
                                      .outerCount = weight[1],
                                      .outerBytes = rowStep,
                                      .innerCount = p.packing.runs / weight[1],
                                      .innerBytes = p.images.offsetOf(0, 0, sliding.dilation[1])};
    const ProductShape shape{op_.groups,  dims.product(0, 3), p.packing.columns, p.packing.depth(),
                             p.blockRows, kPanelColumns,      tactic_.split};

    forEachBlock(call.pool, shape, [&](const Block& block, int thread) {
      const std::byte* group = images + block.batch * weight[3] * widthOf(operands_);
      const std::byte* rows[kMaxBlockRows];
      for (int64_t row = 0; row < block.rows;) {
        const int64_t line = (block.firstRow + row) / dims[2];
        const int64_t y = line % dims[1] * sliding.stride[0];
        const std::byte* start = group + p.images.offsetOf(line / dims[1], y, 0);
        for (int64_t x = (block.firstRow + row) % dims[2]; x < dims[2] && row < block.rows; ++x) {
          rows[row++] = start + x * sliding.stride[1] * p.images.pixelBytes;
        }
      }
      if (gathers_) {
        gatherWindows({rows, static_cast<size_t>(block.rows)}, weight[1], rowStep,
                      weight[2] * p.images.pixelBytes, p.windows.of(thread, call.scratch));
      }
      const Gemm gemm{weights_.multiplier(),
                      runs,
                      writer,
                      a.zeroPoint,
                      nullptr,
                      p.widened.of(thread, call.scratch),
                      tactic_};
      gemm.multiply(block, rows, panels + block.batch * weights_.matrixBytes(p.packing), 0,
                    block.batch * shape.columns);
    });
  }

 private:
  struct Plan {
    Packing packing;
    PaddedImages images;
    int64_t blockRows = 0;
    ScratchLayout scratch{};
    int64_t panels = 0;
    int64_t terms = 0;
    int64_t pixels = 0;
    ScratchLayout::PerThread widened{};
    ScratchLayout::PerThread windows{};
  };

  /// A row of the window is one run where its pixels adjoin, so that few channels waste nothing.
  [[nodiscard]] Packing packing(const Dims& weight, DType packedType) const {
    const int lastRunAxis = gathers_ ? 0 : op_.groups == 1 && op_.sliding.dilation[1] == 1 ? 1 : 2;
    return {.packedType = packedType,
            .matrices = op_.groups,
            .columns = weight[0] / op_.groups,
            .runs = weight.product(1, lastRunAxis + 1),
            .runLength = weight.product(lastRunAxis + 1, 4),
            .transposed = true};
  }

  [[nodiscard]] Plan plan(std::span<const TensorView> inputs, const Dims& resultDims,
                          int threads) const {
    Plan p{packing(inputs[1].dims, operands_).suiting(weights_.multiplier()),
           {inputs[0], operands_, op_.sliding}};
    const int64_t windowBytes = p.packing.depth() * widthOf(operands_);
    p.blockRows = tactic_.blockRowsOr(
        gathers_ ? kGatheredRows
                 : blockRowsFor(inputs[1].dims[1] * p.images.pixelBytes * op_.sliding.stride[1]));
    p.windows =
        p.scratch.addPerThread(gathers_ ? p.blockRows * windowBytes + kPanelLineBytes : 0, threads);
    p.panels = p.scratch.add(weights_.scratchBytes(p.packing));
    p.widened = p.scratch.addPerThread(weights_.widenedBytes(p.packing), threads);
    p.terms = p.scratch.add(epilogue_.scratchBytes(resultDims));
    p.pixels = p.scratch.add(p.images.scratchBytes());
    return p;
  }

  ConvOp op_;
  Tactic tactic_;
  bool gathers_;
  PackedWeights weights_;
  DType operands_;
  Epilogue epilogue_;
};

bool isPointwise(const ConvOp& op, const Shape& weight) {
  return op.groups == 1 && weight[1] == 1 && weight[2] == 1 && op.sliding.stride == Ints{1, 1} &&
         op.sliding.padding == Ints{0, 0, 0, 0};
}

}  // namespace

PaddedImages::PaddedImages(const TensorView& images, DType operands, const Sliding& sliding,
                           int64_t minHeight, int64_t minWidth)
    : type(operands),
      count(images.dims[0]),
      top(sliding.padding[0]),
      left(sliding.padding[1]),
      height(std::max(top + images.dims[1] + sliding.padding[2], minHeight)),
      width(std::max(left + images.dims[2] + sliding.padding[3], minWidth)),
      pixelBytes(images.dims[3] * widthOf(operands)),
      needsCopy(!isFloat(images.dtype) || height != images.dims[1] || width != images.dims[2]) {}

int64_t PaddedImages::scratchBytes() const {
  // Integer loops read on to the end of a word or a vector, and ignore what they find there.
  return needsCopy ? offsetOf(count, 0, 0) + kPanelLineBytes : 0;
}

const std::byte* PaddedImages::stage(const KernelCall& call, const Loops& loops, int64_t zeroPoint,
                                     std::byte* scratch) const {
  const TensorView& images = call.inputs[0];
  if (!needsCopy) return bytesOf(images);
  const int64_t rowLength = images.dims.product(2, 4);
  const int zero = type == DType::Int8 ? static_cast<int>(zeroPoint) + kByteOffset : 0;
  forEachItem(call.pool, count * height, rowLength, [&](int64_t row, int /*thread*/) {
    std::byte* to = scratch + offsetOf(0, row, 0);
    const int64_t y = row % height - top + call.skippedPadding;
    if (y < 0 || y >= images.dims[1] || rowLength == 0) {
      std::memset(to, zero, width * pixelBytes);
      return;
    }
    const int64_t right = left + images.dims[2];
    std::memset(to, zero, left * pixelBytes);
    std::memset(to + right * pixelBytes, zero, (width - right) * pixelBytes);
    to += left * pixelBytes;
    const int64_t first = (row / height * images.dims[1] + y) * rowLength;
    if (images.dtype != DType::Int8) {
      std::memcpy(to, bytesOf(images) + first * widthOf(type), rowLength * widthOf(type));
    } else {
      loops.stage(type)(images.values<int8_t>().data() + first, rowLength,
                        static_cast<int32_t>(zeroPoint), to);
    }
  });
  return scratch;
}

ProductPtr makeProduct(const Q8<ConvOp>& op, const Request& request) {
  if (isPointwise(op.op, request.operands[1].type.shape)) {
    return makePointwiseConv(op.params, request);
  }
  if (ProductPtr quads = makeQuadConv(op, request)) return quads;
  if (ProductPtr sliding = makeSlidingConv(op, request)) return sliding;
  if (ProductPtr depthwise = makeDepthwiseConv(op, request)) return depthwise;
  if (ProductPtr winograd = makeWinogradConv(op, request)) return winograd;
  return std::make_unique<DirectConvKernel>(op, request);
}

KernelPtr make(const Q8<ConvOp>& op, const Request& request) { return makeProduct(op, request); }
KernelPtr make(const ConvOp& op, const Request& request) { return make(Q8<ConvOp>{op}, request); }

}  // namespace q8c::kernels
