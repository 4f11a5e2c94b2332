#pragma once

#include <array>

#include "quantizer/recipe/spec.h"

namespace q8c {

/// Counts finite floats on the grid that their own bits give: each power of two is cut into equal
/// bins. The grid never moves, so neither the order of the values nor their split matters.
class Histogram {
 public:
  using Bin = Distribution::Bin;

  /// Only the largest powers are kept. What lies below them counts as zero.
  static constexpr int kBinsPerSign = 24 * 64;

  /// `peak` is no less than any magnitude among the values.
  void observe(std::span<const float> values, float peak);
  void include(const Histogram& other);

  [[nodiscard]] bool isEmpty() const { return counts_.empty(); }
  [[nodiscard]] double count() const;
  /// Those that hold anything, from the most negative up.
  [[nodiscard]] std::vector<Bin> bins() const;
  [[nodiscard]] double meanSquare() const;
  [[nodiscard]] double nonzeroShare() const;
  /// The mean squared error of rounding and clipping the values.
  [[nodiscard]] double errorOf(const QuantizeOp& quantize) const;
  /// The part of `extremes` that gives the least error.
  [[nodiscard]] ValueRange bestRange(ValueRange extremes, const QuantSpec& spec) const;
  /// The part of `extremes` that leaves out no more than this share of the values at either end.
  [[nodiscard]] ValueRange trimmedRange(ValueRange extremes, double tailShare) const;

  /// The lowest bin's place on the grid, and then the counts. Empty for an empty histogram.
  [[nodiscard]] Ints toIntegers() const;
  static Result<Histogram> fromIntegers(std::span<const int64_t> integers);

 private:
  /// A count for each bin. Positive and negative alternate, from the smallest magnitude up.
  using Counts = std::array<int64_t, size_t{2} * kBinsPerSign>;

  /// Adds its counts to those of a grid that starts no lower than its own.
  void addTo(Counts& counts, int32_t lowest) const;
  void assign(const Counts& counts, int32_t lowest);
  static double errorOf(const std::vector<Bin>& bins, const QuantizeOp& quantize);

  int32_t lowest_ = 0;
  /// The count and the index of each bin that holds anything, so a small tensor takes little room.
  std::vector<uint64_t> counts_;
};

/// The mean squared error of giving each span of the values its own scale.
inline double dynamicErrorOf(const Histogram& spanWidths, const Histogram& values) {
  return spanWidths.meanSquare() / (UINT8_MAX * UINT8_MAX * 12.0) * values.nonzeroShare();
}

}  // namespace q8c
