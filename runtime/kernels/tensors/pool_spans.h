#pragma once

#include "q8c/runtime/ops/windows.h"
#include "runtime/kernels/work.h"

namespace q8c::kernels {

/// The part of a window that lies inside the image, along one axis.
struct PoolSpan {
  int64_t first;
  int64_t count;
  /// The count with the padding, but without what overhangs it.
  int64_t paddedCount;
};

/// `axis` is 0 for the height and 1 for the width, on which the image has `size` entries.
inline PoolSpan slidingSpan(const PoolWindow& window, int axis, int64_t size, int64_t output,
                            int64_t skippedPadding = 0) {
  const Sliding& sliding = window.sliding;
  const int64_t step = sliding.dilation[axis];
  const int64_t start = output * sliding.stride[axis] - sliding.padding[axis] + skippedPadding;
  const auto tapsBefore = [&](int64_t position) {
    return std::min(divideUp(std::max<int64_t>(position - start, 0), step), window.kernel[axis]);
  };
  const int64_t count = tapsBefore(size) - tapsBefore(0);
  // Dilation can step over the whole image.
  return {count == 0 ? 0 : start + tapsBefore(0) * step, count,
          tapsBefore(size + sliding.padding[axis + 2])};
}

inline PoolSpan adaptiveSpan(int64_t output, int64_t outputs, int64_t size) {
  const int64_t first = output * size / outputs;
  const int64_t count = divideUp((output + 1) * size, outputs) - first;
  return {first, count, count};
}

/// Without an op the windows are adaptive.
inline int64_t divisorOf(const AvgPoolOp* op, const PoolSpan& down, const PoolSpan& across) {
  if (op != nullptr && op->divisor != 0) return op->divisor;
  if (op != nullptr && op->countPadding) return down.paddedCount * across.paddedCount;
  return down.count * across.count;
}

}  // namespace q8c::kernels
