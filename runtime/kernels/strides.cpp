#include "runtime/kernels/strides.h"

#include <cstring>

#include "runtime/kernels/loops/short_copy.h"

namespace q8c::kernels {
namespace {

/// Rows shorter than this cost more to start than to copy.
constexpr int64_t kShortRow = 8;

template <size_t Width>
void copyPlane(MatrixCopy copy, const std::byte* __restrict from, std::byte* __restrict to) {
  constexpr int64_t kWidth = Width;
  const auto copyLine = [=](int64_t source, int64_t sourceStep, int64_t target, int64_t targetStep,
                            int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(to + (target + i * targetStep) * kWidth,
                  from + (source + i * sourceStep) * kWidth, Width);
    }
  };
  if (copy.columns < kShortRow && copy.rows > copy.columns) {
    for (int64_t column = 0; column < copy.columns; ++column) {
      copyLine(column * copy.fromColumnStride, copy.fromRowStride, column, copy.toRowStride,
               copy.rows);
    }
    return;
  }
  for (int64_t row = 0; row < copy.rows; ++row) {
    const int64_t source = row * copy.fromRowStride;
    const int64_t target = row * copy.toRowStride;
    if (copy.fromColumnStride == 1 && copy.columns * Width <= kMostShortBytes) {
      copyShort(to + target * kWidth, from + source * kWidth, copy.columns * Width);
    } else if (copy.fromColumnStride == 1) {
      std::memcpy(to + target * kWidth, from + source * kWidth, copy.columns * Width);
    } else if (copy.fromColumnStride == 0) {
      copyLine(source, 0, target, 1, copy.columns);
    } else {
      copyLine(source, copy.fromColumnStride, target, 1, copy.columns);
    }
  }
}

}  // namespace

Dims denseStrides(const Dims& dims) {
  Dims strides;
  for (int axis = 0; axis < dims.rank(); ++axis) {
    strides.append(dims.product(axis + 1, dims.rank()));
  }
  return strides;
}

Dims broadcastStrides(const Dims& dims, int rank) {
  Dims strides;
  for (int axis = dims.rank() - rank; axis < dims.rank(); ++axis) {
    strides.append(axis < 0 || dims[axis] == 1 ? 0 : dims.product(axis + 1, dims.rank()));
  }
  return strides;
}

Dims withLeadingZeros(const Dims& strides, int rank) {
  Dims result;
  for (int axis = strides.rank() - rank; axis < strides.rank(); ++axis)
    result.append(axis < 0 ? 0 : strides[axis]);
  return result;
}

void LoopNest::append(const Axis& axis) {
  if (axis.size == 1) return;
  const auto continues = [&](int64_t inner, int64_t outer) { return outer == inner * axis.size; };
  if (rank_ > 0 && std::equal(axis.strides.begin(), axis.strides.end(),
                              axes_[rank_ - 1].strides.begin(), continues)) {
    axes_[rank_ - 1] = {axes_[rank_ - 1].size * axis.size, axis.strides};
  } else {
    axes_[rank_++] = axis;
  }
}

LoopNest::Axis LoopNest::takeInnermost() { return rank_ == 0 ? Axis{} : axes_[--rank_]; }

LoopNest::Axis LoopNest::takeDense(size_t operand) {
  for (int axis = 0; axis + 1 < rank_; ++axis) {
    if (axes_[axis].strides[operand] == 1) std::swap(axes_[axis], axes_[axis + 1]);
  }
  return takeInnermost();
}

int64_t LoopNest::iterations() const {
  int64_t count = 1;
  for (int axis = 0; axis < rank_; ++axis) count *= axes_[axis].size;
  return count;
}

LoopNest::Offsets LoopNest::offsetsAt(int64_t iteration) const {
  Offsets offsets{};
  for (int axis = rank_ - 1; iteration > 0; --axis) {
    const Axis& loop = axes_[axis];
    for (size_t i = 0; i < kMaxOperands; ++i) offsets[i] += iteration % loop.size * loop.strides[i];
    iteration /= loop.size;
  }
  return offsets;
}

void MatrixCopy::operator()(const void* from, void* to) const {
  const auto copy = width == 1   ? copyPlane<1>
                    : width == 2 ? copyPlane<2>
                    : width == 4 ? copyPlane<4>
                                 : copyPlane<8>;
  copy(*this, static_cast<const std::byte*>(from), static_cast<std::byte*>(to));
}

}  // namespace q8c::kernels
