#pragma once

#include <map>

#include "quantizer/calibration/histogram.h"
#include "quantizer/calibration/pt2e_histogram.h"
#include "quantizer/calibration/row_moments.h"

namespace q8c {

/// What calibration saw of one float value, in constant memory.
struct ValueStatistics {
  /// The extremes of each entry of the last axis, or of all where that axis is dynamic. A NaN
  /// makes them infinite.
  Floats lows;
  Floats highs;
  /// Empty once the range is unbounded.
  Histogram histogram{};
  /// For the first operand of a product: the ranges that dynamic quantization would cover.
  Histogram spanWidths{};

  /// False if the histogram stems from a few sampled rows, which miss the rare large values.
  bool knowsTails = true;

  // Kept only on demand, since they depend on the order of the samples.
  std::optional<ValueRange> movingAverage{};
  std::optional<Pt2eHistogram> pt2eHistogram{};

  [[nodiscard]] ValueRange extremes() const;
  [[nodiscard]] bool dependsOnOrder() const { return movingAverage || pt2eHistogram; }
};

/// What to record beyond the extremes and histograms.
struct StatisticsRequest {
  int64_t sampledRows = 0;
  bool movingAverage = false;
  bool pt2eHistogram = false;
};

/// All that quantizing needs to know of the calibration data. It describes the float graph's values
/// by name, and nothing in it depends on a recipe or a back end.
struct Statistics {
  std::map<std::string, ValueStatistics> values;
  /// By rowSampleKey().
  std::map<std::string, RowSample> samples;
  /// The mean magnitude of each float constant, which tells one model from another.
  Floats fingerprint;
  int64_t calls = 0;
  /// Of each symbol. Files do not keep them.
  Bindings largestSizes{};
  /// By the same keys as `samples`, for which files have these.
  std::map<std::string, RowMoments> moments{};

  /// None seen yet.
  static Statistics startFor(const Graph& graph);

  void observe(const Node& node, const TensorView& value, const StatisticsRequest& request);
  /// Adds what another shard of the data gave.
  Status include(const Statistics& other);
  [[nodiscard]] Status checkDescribes(const Graph& graph) const;
  /// Adds the sampled rows to the moments, and forgets them.
  void reduceToMoments(const Graph& graph);
  /// The reverse: up to `most` rows for each product, made up to have its moments.
  void makeUpRows(const Graph& graph, int64_t most);

  void includeSizes(const Bindings& sizes) {
    for (const auto& [symbol, size] : sizes)
      largestSizes[symbol] = std::max(largestSizes[symbol], size);
  }

  /// Null for a value that was never seen.
  [[nodiscard]] const ValueStatistics* of(const Node& node) const;
  /// The same, or that of the value which the node merely rearranges: only that has a histogram.
  [[nodiscard]] const ValueStatistics* ofElements(const Node& node) const;
  /// Null unless some rows were seen.
  [[nodiscard]] const RowSample* rowsOf(const Node& product) const;

  /// The largest magnitude, of a constant too. Empty for a value that was never seen.
  [[nodiscard]] std::optional<float> peak(const Node& node) const;
  /// The largest magnitude over the lower quartile of those of the channels, or of a constant's
  /// elements. Channels that are all zero lose nothing, and do not count. 1 if unknown.
  [[nodiscard]] float spread(const Node& node) const;
};

/// Counts the width of the range of each `span` consecutive values.
void observeSpans(Histogram& widths, std::span<const float> values, size_t span);

/// Matmuls of one operand share their rows.
std::string rowSampleKey(const Node& product);

}  // namespace q8c
