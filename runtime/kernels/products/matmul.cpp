#include <cstring>
#include <optional>

#include "runtime/kernels/products/gemm.h"
#include "runtime/kernels/products/row_levels.h"
#include "runtime/kernels/strides.h"

namespace q8c::kernels {
namespace {

/// How the second operand holds its matrices.
enum class WeightLayout { DepthFirst, ColumnsFirst, Pointwise };

WeightLayout layoutOf(const MatmulOp& op) {
  return op.transposeB ? WeightLayout::ColumnsFirst : WeightLayout::DepthFirst;
}

/// Set for a float operand that the product quantizes: a's rows, and b's output columns.
struct Roundings {
  std::optional<DynamicRoundOp> rows;
  std::optional<DynamicRoundOp> columns;
};

class MatmulKernel final : public ProductKernel {
 public:
  MatmulKernel(WeightLayout layout, const Q8Params& params, const Request& request,
               const Roundings& roundings = {})
      : ProductKernel(params),
        layout_(layout),
        roundings_(roundings),
        loops_(request.loops),
        tactic_(request.tactic),
        weights_(roundings.columns ? nullptr : request.operands[1].constant,
                 packing(request.operands[1].type.exampleDims(),
                         roundings.rows ? DType::Int16 : request.dtype(0)),
                 roundings.columns ? 0 : params.bZeroPoint, levelBounds(params, request), request),
        operands_(weights_.multiplier().operands),
        epilogue_(params,
                  request.operands[1].type.shape[columnAxis(request.operands[1].type.rank())],
                  request) {}

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> inputs, const Dims& resultDims,
                                    int threads) const override {
    return plan(inputs, resultDims, threads).scratch.bytes();
  }

  [[nodiscard]] KernelTraits traits() const override {
    return {.weightBytes = weights_.bytes(),
            .rowLevels = roundings_.rows ? std::optional(operands_) : std::nullopt,
            .holdsWeights = weights_.constantPanels() != nullptr};
  }

  void multiply(const KernelCall& call, Quantization a) const override {
    const Plan p = plan(call.inputs, call.resultDims, threadsOf(call.pool));
    const std::byte* panels =
        roundings_.columns
            ? quantizePanels(call, p, *roundings_.columns, a.scale)
            : weights_.panels(call.inputs[1], p.packing, call.scratch + p.panels, call.pool);
    if (p.sharesRows) {
      forEachItem(
          call.pool, rowCountOf(call.inputs[0]), p.shape.depth, [&](int64_t row, int /*thread*/) {
            quantizeRows(call, p, row, 1, p.stagedRows.of(0, call.scratch) + row * p.rowBytes);
          });
    }
    const ResultWriter common = epilogue_.writerFor(call, a.scale, call.scratch + p.terms);

    const auto startOfPart = [&](int64_t part) {
      return std::min(p.packing.panelsPerMatrix() * part / call.parts * kPanelColumns,
                      p.shape.columns);
    };
    forEachBlock(call.pool, p.shape, [&](Block block, int thread) {
      block.firstColumn = std::max(block.firstColumn, startOfPart(call.part));
      block.endColumn = std::min(block.endColumn, startOfPart(call.part + 1));
      const LoopNest::Offsets matrices = p.batches.offsetsAt(block.batch);
      const std::byte* staged = stageRows(call, p, matrices[0] * p.shape.rows + block.firstRow,
                                          block.rows, a.zeroPoint, thread);
      const std::byte* rows[kMaxBlockRows];
      for (int64_t row = 0; row < block.rows; ++row) rows[row] = staged + row * p.rowBytes;
      float scales[kMaxBlockRows];
      int32_t offsets[kMaxBlockRows];
      ResultWriter writer = common;
      if (roundings_.rows) {
        RowLevels{operands_, p.shape.depth}.readTerms(staged, block.rows, scales, offsets);
        noteTerms(call, writer.dtype, {scales, scales + block.rows});
        writer.rowScales = scales;
      }
      if (roundings_.columns) {
        writer.multipliers = multipliersOf(call, p, matrices[1] * p.packing.panelsPerMatrix());
      }
      const Gemm gemm{weights_.multiplier(),
                      {.words = p.packing.runWords()},
                      writer,
                      a.zeroPoint,
                      roundings_.rows ? offsets : nullptr,
                      p.widened.of(thread, call.scratch),
                      tactic_};
      gemm.multiply(block, rows, panels + matrices[1] * weights_.matrixBytes(p.packing),
                    block.batch * p.shape.rows, 0);
    });
  }

 private:
  struct Plan {
    Packing packing;
    /// Which matrices of a and b each product takes.
    LoopNest batches{};
    ProductShape shape{};
    int64_t rowBytes = 0;
    /// Whether all rows are quantized first, into thread 0's buffers, since blocks share them.
    bool sharesRows = false;
    ScratchLayout scratch{};
    int64_t panels = 0;
    int64_t terms = 0;
    int64_t columnMultipliers = 0;
    ScratchLayout::PerThread widened{};
    ScratchLayout::PerThread unpackedPanel{};
    ScratchLayout::PerThread stagedRows{};
  };

  [[nodiscard]] LevelBounds levelBounds(const Q8Params& params, const Request& request) const {
    const Size& depth = request.operands[0].type.shape.back();
    if (!roundings_.rows || !roundings_.columns) return boundsOf(request.dtype(0), params, depth);
    LevelBounds bounds = boundsOf(*roundings_.rows, *roundings_.columns);
    bounds.isShallow = depth.range().max <= kMaxExactDepth;
    return bounds;
  }

  /// Floats are read where they lie, and so are whole words of int16.
  [[nodiscard]] bool isReadInPlace(const TensorView& a) const {
    return isFloat(operands_) || isStaged(a) || (a.dtype == DType::Int16 && a.dims.back() % 2 == 0);
  }

  /// A row quantizer has done that part.
  static bool isStaged(const TensorView& a) { return a.dtype == DType::Uint8; }

  static int64_t rowCountOf(const TensorView& a) { return a.dims.product(0, a.dims.rank() - 1); }

  static float* multipliersOf(const KernelCall& call, const Plan& p, int64_t panel) {
    return reinterpret_cast<float*>(call.scratch + p.columnMultipliers) + panel * kPanelColumns;
  }

  [[nodiscard]] const std::byte* quantizePanels(const KernelCall& call, const Plan& p,
                                                const DynamicRoundOp& rounding,
                                                float aScale) const {
    std::byte* panels = call.scratch + p.panels;
    forEachItem(call.pool, p.packing.matrices * p.packing.panelsPerMatrix(),
                p.shape.depth * kPanelColumns, [&](int64_t panel, int thread) {
                  float* scales = multipliersOf(call, p, panel);
                  const float* matrix =
                      static_cast<const float*>(call.inputs[1].data) +
                      panel / p.packing.panelsPerMatrix() * p.shape.columns * p.shape.depth;
                  p.packing.quantizePanel(matrix, call.inputs[1].dims.back(), rounding, loops_,
                                          panel % p.packing.panelsPerMatrix(),
                                          panels + panel * p.packing.panelBytes(), scales,
                                          p.unpackedPanel.of(thread, call.scratch));
                  p.packing.completePanels(weights_.multiplier(), loops_.products,
                                           panels + panel * p.packing.panelBytes());
                  epilogue_.turnIntoMultipliers(call, aScale, {scales, kPanelColumns});
                });
    return panels;
  }

  void quantizeRows(const KernelCall& call, const Plan& p, int64_t firstRow, int64_t count,
                    std::byte* to) const {
    RowLevels{operands_, p.shape.depth}.quantize(
        loops_, *roundings_.rows, call.inputs[0].values<float>().data() + firstRow * p.shape.depth,
        count, to);
  }

  /// `firstRow` counts through all matrices of a.
  [[nodiscard]] const std::byte* stageRows(const KernelCall& call, const Plan& p, int64_t firstRow,
                                           int64_t count, int32_t zeroPoint, int thread) const {
    const TensorView& a = call.inputs[0];
    if (isReadInPlace(a)) return bytesOf(a) + firstRow * p.rowBytes;
    if (p.sharesRows) return p.stagedRows.of(0, call.scratch) + firstRow * p.rowBytes;
    std::byte* staged = p.stagedRows.of(thread, call.scratch);
    if (roundings_.rows) {
      quantizeRows(call, p, firstRow, count, staged);
    } else if (a.dtype == DType::Int16) {
      std::memcpy(staged, bytesOf(a) + firstRow * p.rowBytes, count * p.rowBytes);
    } else {
      loops_.stage(operands_)(a.values<int8_t>().data() + firstRow * p.shape.depth,
                              count * p.shape.depth, zeroPoint, staged);
    }
    return staged;
  }

  [[nodiscard]] int columnAxis(int rank) const {
    if (layout_ == WeightLayout::Pointwise) return 0;
    return MatmulOp{layout_ == WeightLayout::ColumnsFirst}.columnAxis(rank);
  }

  [[nodiscard]] Packing packing(const Dims& b, DType packedType) const {
    const bool transposed = layout_ != WeightLayout::DepthFirst;
    return {.packedType = packedType,
            .matrices = layout_ == WeightLayout::Pointwise ? 1 : b.product(0, b.rank() - 2),
            .columns = b[columnAxis(b.rank())],
            .runs = 1,
            .runLength = b[b.rank() - (transposed ? 1 : 2)],
            .transposed = transposed};
  }

  static LoopNest broadcastBatches(std::span<const TensorView> inputs, const Dims& resultDims) {
    const int rank = resultDims.rank() - 2;
    const auto stridesOf = [&](const Dims& dims) {
      return broadcastStrides(Dims(std::span(dims.begin(), dims.end() - 2)), rank);
    };
    const Dims a = stridesOf(inputs[0].dims);
    const Dims b = stridesOf(inputs[1].dims);
    LoopNest batches;
    for (int axis = 0; axis < rank; ++axis) batches.append({resultDims[axis], {a[axis], b[axis]}});
    return batches;
  }

  [[nodiscard]] Plan plan(std::span<const TensorView> inputs, const Dims& resultDims,
                          int threads) const {
    Plan p{packing(inputs[1].dims, operands_).suiting(weights_.multiplier())};
    // With one matrix b, all rows of a form one product.
    int64_t rows = resultDims.product(0, resultDims.rank() - 1);
    if (p.packing.matrices != 1) {
      p.batches = broadcastBatches(inputs, resultDims);
      rows = resultDims[resultDims.rank() - 2];
    }
    p.rowBytes = roundings_.rows ? RowLevels{operands_, p.packing.depth()}.rowBytes()
                                 : p.packing.depth() * widthOf(operands_);
    p.shape = {p.batches.iterations(),
               rows,
               p.packing.columns,
               p.packing.depth(),
               tactic_.blockRowsOr(blockRowsFor(p.rowBytes)),
               kPanelColumns,
               tactic_.split};
    p.panels = p.scratch.add(weights_.scratchBytes(p.packing));
    p.widened = p.scratch.addPerThread(weights_.widenedBytes(p.packing), threads);
    p.terms = p.scratch.add(epilogue_.scratchBytes(resultDims));
    if (roundings_.columns) {
      p.columnMultipliers =
          p.scratch.add(p.packing.matrices * p.packing.panelsPerMatrix() * kPanelLineBytes);
      p.unpackedPanel = p.scratch.addPerThread(p.packing.quantizingScratchBytes(), threads);
    }
    if (isReadInPlace(inputs[0])) return p;

    p.sharesRows = roundings_.rows && splitsColumns(p.shape, threads);
    const int64_t staged = p.sharesRows ? rowCountOf(inputs[0]) : std::min(rows, p.shape.blockRows);
    const int buffers = p.sharesRows ? 1 : threads;
    p.stagedRows = p.scratch.addPerThread(staged * p.rowBytes + kRowSlack, buffers);
    return p;
  }

  WeightLayout layout_;
  Roundings roundings_;
  const Loops& loops_;
  Tactic tactic_;
  PackedWeights weights_;
  DType operands_;
  Epilogue epilogue_;
};

}  // namespace

ProductPtr makeProduct(const Q8<MatmulOp>& op, const Request& request) {
  return std::make_unique<MatmulKernel>(layoutOf(op.op), op.params, request);
}

ProductPtr makeProduct(const DynamicQ8<MatmulOp>& op, const Request& request) {
  Roundings roundings;
  if (isFloat(request.dtype(0))) roundings.rows = op.rounding();
  if (isFloat(request.dtype(1))) roundings.columns = op.secondRounding();
  Q8Params params = op.product.params;
  params.aScale = 1;
  return std::make_unique<MatmulKernel>(layoutOf(op.product.op), params, request, roundings);
}

KernelPtr make(const Q8<MatmulOp>& op, const Request& request) { return makeProduct(op, request); }

KernelPtr make(const MatmulOp& op, const Request& request) {
  return make(Q8<MatmulOp>{op}, request);
}

KernelPtr make(const IntMatmulOp& op, const Request& request) {
  return make(Q8<MatmulOp>{op.op, {.dtype = DType::Int32}}, request);
}

ProductPtr makePointwiseConv(const Q8Params& params, const Request& request) {
  return std::make_unique<MatmulKernel>(WeightLayout::Pointwise, params, request);
}

}  // namespace q8c::kernels
