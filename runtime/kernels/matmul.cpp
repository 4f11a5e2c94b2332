#include "runtime/kernels/gemm.h"
#include "runtime/kernels/strides.h"

namespace q8c::kernels {
namespace {

/// How the second operand holds its matrices.
enum class WeightLayout { DepthFirst, ColumnsFirst, Pointwise };

class MatmulKernel final : public ProductKernel {
 public:
  MatmulKernel(WeightLayout layout, const Q8Params& params, const Request& request)
      : ProductKernel(params),
        layout_(layout),
        operands_(operandType(request.dtype(0))),
        weights_(request.operands[1].constant, packing(request.operands[1].type.exampleDims()),
                 params.bZeroPoint),
        epilogue_(params,
                  request.operands[1].type.shape[columnAxis(request.operands[1].type.rank())],
                  request) {}

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> inputs, const Dims& resultDims,
                                    int threads) const override {
    return plan(inputs, resultDims, threads).scratch.bytes();
  }

  void multiply(const KernelCall& call, Quantization a) const override {
    const Plan p = plan(call.inputs, call.resultDims, threadsOf(call.pool));
    const TensorView& input = call.inputs[0];
    const std::byte* panels =
        weights_.panels(call.inputs[1], p.packing, call.scratch + p.panels, call.pool);
    const ResultWriter writer = epilogue_.writerFor(call, a.scale, call.scratch + p.terms);
    const Gemm gemm{operands_, {.words = p.packing.runWords()}, writer};
    const int64_t depth = p.shape.depth;

    forEachBlock(call.pool, p.shape, [&](const Block& block, int thread) {
      const LoopNest::Offsets matrices = p.batches.offsetsAt(block.batch);
      const std::byte* first = bytesOf(input) + (matrices[0] * p.shape.rows + block.firstRow) *
                                                    depth * widthOf(input.dtype);
      if (!isFloat(operands_)) {
        std::byte* widened = p.widenedRows.of(thread, call.scratch);
        writer.loops.widen(reinterpret_cast<const int8_t*>(first), block.rows * depth, a.zeroPoint,
                           reinterpret_cast<int16_t*>(widened));
        first = widened;
      }
      const std::byte* rows[kMaxBlockRows];
      const int64_t rowBytes = depth * widthOf(operands_);
      for (int64_t row = 0; row < block.rows; ++row) rows[row] = first + row * rowBytes;
      gemm.multiply(block, rows, panels + matrices[1] * p.packing.matrixBytes(),
                    block.batch * p.shape.rows, 0);
    });
  }

 private:
  struct Plan {
    Packing packing;
    /// Which matrices of a and b each product takes.
    LoopNest batches{};
    ProductShape shape{};
    ScratchLayout scratch{};
    int64_t panels = 0;
    int64_t terms = 0;
    ScratchLayout::PerThread widenedRows{};
  };

  [[nodiscard]] int columnAxis(int rank) const {
    if (layout_ == WeightLayout::Pointwise) return 0;
    return MatmulOp{layout_ == WeightLayout::ColumnsFirst}.columnAxis(rank);
  }

  [[nodiscard]] Packing packing(const Dims& b) const {
    const bool transposed = layout_ != WeightLayout::DepthFirst;
    return {.packedType = operands_,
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
    Plan p{packing(inputs[1].dims)};
    // With one matrix b, all rows of a form one product.
    int64_t rows = resultDims.product(0, resultDims.rank() - 1);
    if (p.packing.matrices != 1) {
      p.batches = broadcastBatches(inputs, resultDims);
      rows = resultDims[resultDims.rank() - 2];
    }
    const int64_t rowBytes = p.packing.depth() * widthOf(operands_);
    p.shape = {p.batches.iterations(), rows, p.packing.columns, p.packing.depth(),
               blockRowsFor(rowBytes)};
    p.panels = p.scratch.add(weights_.scratchBytes(p.packing));
    p.terms = p.scratch.add(epilogue_.scratchBytes(resultDims));
    if (!isFloat(operands_)) {
      // A row of odd depth reads one element more, and multiplies it by zero.
      const int64_t bytes = std::min(rows, p.shape.blockRows) * rowBytes + kWordBytes;
      p.widenedRows = p.scratch.addPerThread(bytes, threads);
    }
    return p;
  }

  WeightLayout layout_;
  DType operands_;
  PackedWeights weights_;
  Epilogue epilogue_;
};

}  // namespace

ProductPtr makeProduct(const Q8<MatmulOp>& op, const Request& request) {
  return std::make_unique<MatmulKernel>(
      op.op.transposeB ? WeightLayout::ColumnsFirst : WeightLayout::DepthFirst, op.params, request);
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
