#pragma once

#include <functional>
#include <optional>

#include "q8c/runtime/ops/quantization.h"

#pragma GCC visibility push(default)

namespace q8c {

/// An int8 or int16 tensor whose parameters come from calibration: PT2E's QuantizationSpec.
struct QuantSpec {
  int min = -128;
  int max = 127;
  /// The zero point is 0.
  bool symmetric = false;
  /// The name of the observer that chooses the range, for each channel if there are several.
  std::string observer = "min_max";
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

/// What calibration saw of the values that share a scale.
struct Distribution {
  /// There are 64 for each power of two.
  struct Bin {
    /// The end that is further from zero.
    float edge;
    float centre;
    /// Of all the values.
    double share;
  };

  ValueRange extremes;
  /// Those that hold anything, from the most negative up.
  std::vector<Bin> bins;
};

/// Chooses the range that a scale covers. It reads statistics rather than samples, so it serves
/// saved and merged ones too.
struct Observer {
  /// As recipes, `--observer` and specs spell it.
  std::string name;
  std::function<ValueRange(const Distribution& seen, const QuantSpec& spec)> chooseRange;
};

}  // namespace q8c

#pragma GCC visibility pop
