#include "runtime/cuda/parts.h"

#include <algorithm>

namespace q8c::cuda::detail {
namespace {

/// cuBLASLt's kernels put batches and tiles on axes of the grid that end at 65,535.
constexpr int64_t kMaxBatches = 65535;
constexpr int64_t kMaxRows = int64_t{1} << 18;
/// The cuBLASLt of CUDA 13.0's updates may refuse more rows than this, and any batch.
constexpr int64_t kSureRows = 65536;

/// Keeps offsets in bytes within int32, which some releases of cuBLASLt overflow.
int64_t rowsAtOnce(int64_t strideBytes) {
  return std::clamp<int64_t>(INT32_MAX / strideBytes, 1, kMaxRows);
}

/// Batches that share the right operand and continue each other's rows are one tall matrix.
Gemm stacked(Gemm gemm) {
  GemmShape& shape = gemm.shape;
  if (shape.right.batch == 0 && shape.left.batch == shape.rows * shape.left.row &&
      shape.sums.batch == shape.rows * shape.sums.row) {
    shape.rows *= shape.batches;
    shape.batches = 1;
  }
  return gemm;
}

Gemm partOf(const Gemm& whole, Index first, Index most) {
  Gemm part = whole;
  GemmShape& shape = part.shape;
  part.left += first.batch * shape.left.batch + first.row * shape.left.row;
  part.right += first.batch * shape.right.batch + first.column * shape.right.row;
  part.sums += first.batch * shape.sums.batch + first.row * shape.sums.row + first.column;
  shape.batches = std::min(most.batch, shape.batches - first.batch);
  shape.rows = std::min(most.row, shape.rows - first.row);
  shape.columns = std::min(most.column, shape.columns - first.column);
  // Strides that lead nowhere must neither exceed a limit nor set equal problems apart.
  if (shape.batches == 1) shape.left.batch = shape.right.batch = shape.sums.batch = 0;
  if (shape.rows == 1) {
    shape.left.row = shape.depth;
    shape.sums.row = shape.columns;
  }
  return part;
}

Status runPart(Queue& queue, const Gemm& part);

Status runCut(Queue& queue, const Gemm& whole, Index most) {
  for (int64_t batch = 0; batch < whole.shape.batches; batch += most.batch) {
    for (int64_t row = 0; row < whole.shape.rows; row += most.row) {
      for (int64_t column = 0; column < whole.shape.columns; column += most.column)
        Q8C_TRY(runPart(queue, partOf(whole, {batch, row, column}, most)));
    }
  }
  return {};
}

Status runPart(Queue& queue, const Gemm& part) {
  if (Q8C_TRY(queue.tryRun(part))) return {};
  const GemmShape& shape = part.shape;
  if (shape.batches > 1) return runCut(queue, part, {1, shape.rows, shape.columns});
  if (shape.rows > kSureRows) return runCut(queue, part, {1, kSureRows, shape.columns});
  return makeError(
      "cuBLASLt has no int8 algorithm for [{0}, {1}] by [{1}, {2}] on this GPU; "
      "CUBLASLT_LOG_LEVEL=1 makes it say why",
      shape.rows, shape.depth, shape.columns);
}

}  // namespace

Status runInParts(Queue& queue, const Gemm& gemm) {
  const GemmShape& shape = gemm.shape;
  assert(shape.left.row <= kMaxOperandStride && shape.right.row <= kMaxOperandStride);
  const int64_t rows =
      rowsAtOnce(std::max(shape.left.row, shape.sums.row * int64_t{sizeof(int32_t)}));
  const int64_t columns = rowsAtOnce(shape.right.row) / kColumnMultiple * kColumnMultiple;
  return runCut(queue, stacked(gemm), {kMaxBatches, rows, columns});
}

}  // namespace q8c::cuda::detail
