#pragma once

#include "q8c/runtime/ops/fields.h"

#pragma GCC visibility push(default)

// Ops that slide a window over images. Images are always [batch, height, width, channels].
namespace q8c {

/// How a window moves. Pairs are {height, width}.
struct Sliding {
  Ints stride = {1, 1};
  Ints dilation = {1, 1};
  /// {top, left, bottom, right}.
  Ints padding = {0, 0, 0, 0};
  Q8C_FIELDS(stride, dilation, padding)
};

/// conv(image, weight[out channels, height, width, in channels / groups], bias[out channels]?).
struct ConvOp {
  static constexpr std::string_view kName = "conv";
  static constexpr Arity kArity{2, 3};
  Sliding sliding{};
  int64_t groups = 1;
  Q8C_FIELDS(sliding, groups)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

struct PoolWindow {
  Ints kernel = {1, 1};
  Sliding sliding{};
  /// Keeps a last window that starts inside the image but overhangs the padding.
  bool ceilMode = false;
  Q8C_FIELDS(kernel, sliding, ceilMode)
};

/// The largest element of each window, padding aside. Takes float32 (NaN wins), int8 or int16.
struct MaxPoolOp {
  static constexpr std::string_view kName = "max_pool";
  static constexpr Arity kArity{1};
  PoolWindow window{};
  Q8C_FIELDS(window)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// The mean of each window, which is not dilated. What overhangs the padding never counts.
struct AvgPoolOp {
  static constexpr std::string_view kName = "avg_pool";
  static constexpr Arity kArity{1};
  PoolWindow window{};
  bool countPadding = true;
  /// Unless 0, divides the sum in place of the count.
  int64_t divisor = 0;
  Q8C_FIELDS(window, countPadding, divisor)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// Output i of n is the mean of inputs [floor(i * size / n), ceil((i + 1) * size / n)).
struct AdaptiveAvgPoolOp {
  static constexpr std::string_view kName = "adaptive_avg_pool";
  static constexpr Arity kArity{1};
  Size height = 1;
  Size width = 1;
  Q8C_FIELDS(height, width)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

}  // namespace q8c

#pragma GCC visibility pop
