#include "runtime/cuda/plan.h"

#include <cstdlib>

#include "runtime/cuda/parts.h"

namespace q8c::cuda::detail {
namespace {

int64_t roundUp(int64_t size, int64_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

template <class T>
Index sizesOf(const Matrices<T>& m) {
  return {m.batches, m.rows, m.columns};
}

template <class T>
Index stridesOf(const Matrices<T>& m) {
  return {m.batchStride, m.rowStride, m.columnStride};
}

template <class T>
bool isEmpty(const Matrices<T>& m) {
  return m.batches == 0 || m.rows == 0 || m.columns == 0;
}

/// Neighbouring threads should touch neighbouring memory.
template <class T>
bool runsDown(const Matrices<T>& m) {
  return m.rows > 1 && (m.columns == 1 || std::abs(m.rowStride) < std::abs(m.columnStride));
}

/// Makes a repeated matrix a single one, and gives a single row or matrix a harmless stride.
template <class T>
Matrices<T> simplified(Matrices<T> m) {
  if (m.batchStride == 0 && m.batches > 1) m.batches = 1;
  if (m.batches == 1) m.batchStride = 0;
  if (m.rows == 1) m.rowStride = m.columns;
  return m;
}

/// Whether all rows are whole, aligned chunks, and lie in ascending order.
template <class T>
bool suitsGemm(const Matrices<T>& m) {
  constexpr int64_t kElements = kChunkBytes / sizeof(T);
  return reinterpret_cast<uintptr_t>(m.data) % kChunkBytes == 0 && m.columnStride == 1 &&
         m.columns % kElements == 0 && m.rowStride >= m.columns && m.rowStride % kElements == 0 &&
         m.batchStride >= 0 && m.batchStride % kElements == 0;
}

Result<Int8Matrices> paddedCopy(Queue& queue, const Int8Matrices& source, int64_t rows,
                                FunctionRef<Result<void*>(int64_t bytes)> allocate) {
  const int64_t depth = roundUp(source.columns, kChunkBytes);
  void* memory = Q8C_TRY(allocate(source.batches * rows * depth));
  Q8C_TRY(queue.run(Padding{.sizes = {source.batches, rows, depth / kChunkBytes},
                            .runsDown = runsDown(source),
                            .source = source.data,
                            .sourceSizes = sizesOf(source),
                            .sourceStrides = stridesOf(source),
                            .copy = static_cast<Chunk*>(memory)}));
  return simplified(Int8Matrices::batch(static_cast<int8_t*>(memory), source.batches, rows, depth));
}

/// The operand itself if a GEMM can read that many rows of it, and otherwise a copy.
Result<Int8Matrices> readable(Queue& queue, const Int8Matrices& operand, int64_t rows) {
  const Int8Matrices m = simplified(operand);
  if (suitsGemm(m) && m.rows >= rows && m.rowStride <= kMaxOperandStride) return m;
  return paddedCopy(queue, m, rows, [&](int64_t bytes) { return queue.allocate(bytes); });
}

Status runGemm(Queue& queue, const Int8Matrices& leftOperand, const Int8Matrices& rightOperand,
               const Matrices<int32_t>& sums) {
  const Int8Matrices left = Q8C_TRY(readable(queue, leftOperand, sums.rows));
  const Int8Matrices right = Q8C_TRY(readable(queue, rightOperand, sums.columns));
  assert(left.columns == right.columns);
  const GemmShape shape{.batches = sums.batches,
                        .rows = sums.rows,
                        .columns = sums.columns,
                        .depth = left.columns,
                        .left = {left.rowStride, left.batchStride},
                        .right = {right.rowStride, right.batchStride},
                        .sums = {sums.rowStride, sums.batchStride}};
  return runInParts(queue, {shape, left.data, right.data, sums.data});
}

/// Says where the sums went: into the result if a GEMM can write there, even if it is of floats.
Result<Matrices<int32_t>> computeSums(Queue& queue, const Int8Matrices& a,
                                      const Int8Matrices& bTransposed,
                                      const Matrices<int32_t>& result) {
  if (const auto sums = simplified(result); suitsGemm(sums)) {
    Q8C_TRY(runGemm(queue, a, bTransposed, sums));
    return result;
  }
  if (const auto sums = simplified(result.transposed()); suitsGemm(sums)) {
    Q8C_TRY(runGemm(queue, bTransposed, a, sums));
    return result;
  }
  const int64_t columns = roundUp(result.columns, kColumnMultiple);
  void* memory =
      Q8C_TRY(queue.allocate(result.batches * result.rows * columns * int64_t{sizeof(int32_t)}));
  const auto sums =
      Matrices<int32_t>::batch(static_cast<int32_t*>(memory), result.batches, result.rows, columns);
  Q8C_TRY(runGemm(queue, a, bTransposed, sums));
  return sums;
}

void addScales(Finishing& work, const Scales& scales) {
  const int64_t count = std::ssize(scales.rows);
  work.rowScales = scales.rows.data();
  work.rowScaleStrides = {count > work.sizes.row ? work.sizes.row : 0, count > 1 ? 1 : 0, 0};
  if (!scales.columns.empty()) work.columnScales = scales.columns.data();
  if (!scales.bias.empty()) work.bias = scales.bias.data();
}

}  // namespace

Result<Int8Matrices> packTransposed(Queue& queue, const Int8Matrices& b,
                                    FunctionRef<Result<void*>(int64_t bytes)> allocate) {
  if (isEmpty(b)) return Int8Matrices{};
  return paddedCopy(queue, simplified(b.transposed()), roundUp(b.columns, kColumnMultiple),
                    allocate);
}

Status multiply(Queue& queue, const Int8Matrices& a, const Int8Matrices& bTransposed,
                const Scales* scales, const Matrices<int32_t>& result) {
  if (isEmpty(result)) return {};
  Matrices<int32_t> sums;
  if (a.columns > 0) sums = Q8C_TRY(computeSums(queue, a, bTransposed, result));
  if (sums.data == result.data && scales == nullptr) return {};

  Finishing work{.sizes = sizesOf(result),
                 .runsDown = runsDown(result),
                 .sums = sums.data,
                 .sumStrides = stridesOf(sums),
                 .result = result.data,
                 .resultStrides = stridesOf(result)};
  if (scales != nullptr) addScales(work, *scales);
  return queue.run(work);
}

}  // namespace q8c::cuda::detail
