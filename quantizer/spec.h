#pragma once

#include <optional>

#include "runtime/ops/quantization.h"

namespace q8c {

/// How a range is chosen. The last two are PT2E's, and depend on the order of the samples.
Q8C_NAMED_ENUM(ObserverKind, MinMax, Histogram, Percentile, MovingAverage, Pt2eHistogram)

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
  /// For that observer, the share of the values that the range covers.
  double percentile = 99.99;

  bool operator==(const QuantSpec& other) const = default;
};

/// The real values that a scale must cover. It starts empty.
struct ValueRange {
  float min = kInfinity;
  float max = -kInfinity;

  [[nodiscard]] bool isEmpty() const { return min > max; }
  /// Widens the range to cover `values`. NaN widens it to everything.
  void include(std::span<const float> values);
  void include(const ValueRange& other) {
    min = std::min(min, other.min);
    max = std::max(max, other.max);
  }
  /// The largest magnitude.
  [[nodiscard]] float peak() const { return std::max({-min, max, 0.0F}); }
  [[nodiscard]] bool isBounded() const { return min > -kInfinity && max < kInfinity; }
};

/// Widens a range for each entry of the last axis to cover rows of values.
void includeRows(std::span<const float> values, std::span<float> lows, std::span<float> highs);

/// PT2E's scale and zero point for a bounded range, bit for bit.
QuantizeOp chooseQuantization(ValueRange range, const QuantSpec& spec);

}  // namespace q8c
