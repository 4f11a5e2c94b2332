#include "quantizer/survey.h"

#include <cmath>

#include "quantizer/spec.h"

namespace q8c {
namespace {

float magnitude(float x) { return std::isnan(x) ? kInfinity : std::abs(x); }

float peakOf(std::span<const float> values) {
  ValueRange range{0, 0};
  range.include(values);
  return std::max(-range.min, range.max);
}

}  // namespace

void Survey::observe(const Node& node, const TensorView& value) {
  if (!isFloat(value.dtype) || value.elements() == 0) return;
  const std::span<const float> values = value.values<float>();
  const size_t channels =
      node.rank() > 0 && node.shape().back().isConstant() ? value.dims.back() : 1;
  Floats& peaks = channelPeaks_[&node];
  peaks.resize(channels);
  if (channels == 1) {
    peaks[0] = std::max(peaks[0], peakOf(values));
    return;
  }
  for (size_t row = 0; row < values.size(); row += channels) {
    for (size_t i = 0; i < channels; ++i) peaks[i] = std::max(peaks[i], magnitude(values[row + i]));
  }
}

std::optional<float> Survey::peak(const Node& node) const {
  if (!isFloat(node.dtype())) return std::nullopt;
  if (node.constant()) return peakOf(node.constant()->values<float>());
  const auto found = channelPeaks_.find(&node);
  return found == channelPeaks_.end() ? std::nullopt : std::optional(peakOf(found->second));
}

float Survey::spread(const Node& node) const {
  Floats peaks = channelPeaks_.lookup(&node);
  if (node.constant() && isFloat(node.dtype())) {
    for (const float x : node.constant()->values<float>()) peaks.push_back(magnitude(x));
  }
  std::erase(peaks, 0.0F);
  if (peaks.empty()) return 1;
  const auto quartile = peaks.begin() + (std::ssize(peaks) - 1) / 4;
  std::nth_element(peaks.begin(), quartile, peaks.end());
  return *std::max_element(quartile, peaks.end()) / *quartile;
}

}  // namespace q8c
