#pragma once

#include <optional>

#include "runtime/ops/quantization.h"

namespace q8c {

Q8C_NAMED_ENUM(ObserverKind, MinMax, Histogram)

/// How one tensor is quantized to int8: PT2E's QuantizationSpec.
struct QuantSpec {
  int min = -128;
  int max = 127;
  /// The zero point is 0.
  bool symmetric = false;
  ObserverKind observer = ObserverKind::MinMax;
  /// The smallest scale.
  float eps = 0x1p-23F;
  /// A scale for each entry of this axis. It needs a symmetric spec and a constant tensor.
  std::optional<int> channelAxis{};

  bool operator==(const QuantSpec& other) const = default;
};

/// The real values that a scale must cover. It starts empty.
struct ValueRange {
  float min = kInfinity;
  float max = -kInfinity;

  [[nodiscard]] bool isEmpty() const { return min > max; }
  /// Widens the range to cover `values`. NaN widens it to everything.
  void include(std::span<const float> values);
  [[nodiscard]] bool isBounded() const { return min > -kInfinity && max < kInfinity; }
};

/// PT2E's scale and zero point for a bounded range, bit for bit.
QuantizeOp chooseQuantization(ValueRange range, const QuantSpec& spec);

}  // namespace q8c
