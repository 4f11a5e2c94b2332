#pragma once

#include <cstdint>
#include <span>

#include "q8c/runtime/result.h"

#pragma GCC visibility push(default)

// The operands of an integer matmul, in the memory of the CPU or of a GPU.
namespace q8c {

/// Somebody else's matrix, or a batch of them. Strides count elements, and may be negative or zero.
template <class T>
struct Matrices {
  T* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t rowStride = columns;
  int64_t columnStride = 1;
  int64_t batches = 1;
  int64_t batchStride = 0;

  /// Row-major matrices, one after another.
  static Matrices batch(T* first, int64_t count, int64_t height, int64_t width) {
    return {first, height, width, width, 1, count, height * width};
  }

  [[nodiscard]] Matrices transposed() const {
    return {data, columns, rows, columnStride, rowStride, batches, batchStride};
  }
};

using Int8Matrices = Matrices<const int8_t>;

/// result = sum * (columns[j] * rows[i]) + bias[j], with one rounding for the last two operations.
struct Scales {
  /// One for all rows, one for each row of a matrix, or one for each row of each batch.
  std::span<const float> rows;
  /// These two are empty, or have one for each column.
  std::span<const float> columns{};
  std::span<const float> bias{};
};

/// One more product of -128 and -128 would overflow int32.
constexpr int64_t kMaxIntMatmulDepth = INT32_MAX / (128 * 128);

namespace detail {

/// Matrices of any type, for checks that read no element.
struct MatrixPlace {
  template <class T>
  MatrixPlace(const Matrices<T>& m)
      : view{m.data, m.rows, m.columns, m.rowStride, m.columnStride, m.batches, m.batchStride},
        elementBytes(sizeof(T)) {}

  Matrices<const void> view;
  int64_t elementBytes;
};

Status checkDepth(int64_t depth);

/// Checks the sizes and the depth of a second operand.
Status checkSecondOperand(const MatrixPlace& b);

/// Checks that the shapes agree and that the result overlaps neither itself nor an operand. A
/// packed `b` has only sizes: no data and zero strides. `scales` may be null.
Status checkMatmul(const MatrixPlace& a, const MatrixPlace& b, bool isPacked, const Scales* scales,
                   const MatrixPlace& result);

}  // namespace detail
}  // namespace q8c

#pragma GCC visibility pop
