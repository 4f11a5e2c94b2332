#pragma once

#include <array>
#include <cstddef>

#include "q8c/runtime/dims.h"

namespace q8c::kernels {

/// Which of an operand's rows stands beside a row of the tensor that it broadcasts to.
inline int64_t broadcastRow(const Dims& operand, const Dims& whole, int64_t row) {
  int64_t own = 0;
  for (int64_t back = 2, stride = 1; back <= operand.rank(); ++back) {
    const int64_t size = operand[operand.rank() - back];
    if (size > 1) own += row % size * stride;
    row /= whole[whole.rank() - back];
    stride *= size;
  }
  return own;
}

/// The strides, in elements, of a dense tensor.
Dims denseStrides(const Dims& dims);

/// The strides that read a dense tensor as if it were broadcast to `rank` axes.
Dims broadcastStrides(const Dims& dims, int rank);

/// Broadcasts any strides to `rank` axes.
Dims withLeadingZeros(const Dims& strides, int rank);

/// Nested loops over up to three strided operands, with as few axes as their strides allow.
class LoopNest {
 public:
  static constexpr size_t kMaxOperands = 3;
  using Offsets = std::array<int64_t, kMaxOperands>;

  struct Axis {
    int64_t size = 1;
    Offsets strides{};
  };

  /// Adds a loop inside the others, and merges it with the last if it can.
  void append(const Axis& axis);
  /// Removes the innermost loop. With none left, it gives one of size 1.
  Axis takeInnermost();
  /// Removes the loop along which `operand` is dense, or else the innermost.
  Axis takeDense(size_t operand);

  [[nodiscard]] int64_t iterations() const;
  [[nodiscard]] Offsets offsetsAt(int64_t iteration) const;

 private:
  std::array<Axis, kMaxRank> axes_{};
  int rank_ = 0;
};

/// A matrix of elements with any strides, to be copied to rows that are dense.
struct MatrixCopy {
  int64_t width;
  int64_t rows;
  int64_t columns;
  int64_t fromRowStride;
  int64_t fromColumnStride;
  int64_t toRowStride;

  void operator()(const void* from, void* to) const;
};

}  // namespace q8c::kernels
