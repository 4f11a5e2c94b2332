#pragma once

#include "quantizer/recipe/spec.h"

namespace q8c {

/// PT2E's HistogramObserver: clips the tails for as long as that lowers the squared error. Its
/// bins follow the running extremes, so the result depends on the order of the samples.
struct Pt2eHistogram {
  static constexpr int kBins = 2048;

  ValueRange extremes;
  std::vector<double> counts = std::vector<double>(kBins);

  void observe(std::span<const float> values);
  /// For tensors that share an observer.
  void include(Pt2eHistogram other);
  [[nodiscard]] ValueRange range() const;

 private:
  void widenTo(ValueRange wider);
  /// The squared error of quantizing to bins [first, last], in units of a bin's width.
  [[nodiscard]] double errorOfKeeping(int first, int last) const;
};

}  // namespace q8c
