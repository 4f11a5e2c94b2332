#include "quantizer/calibration/statistics.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "ir/caches.h"
#include "ir/op_traits.h"
#include "ir/walks.h"
#include "quantizer/methods/weight_matrix.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

bool onlyRearranges(const Node& node) { return node.is<ReshapeOp, PermuteOp>(); }

size_t channelsOf(const Node& node) {
  return node.rank() > 0 && node.shape().back().isConstant() ? node.shape().back().value() : 1;
}

ValueRange rangeOf(std::span<const float> values) {
  ValueRange range;
  range.include(values);
  return range;
}

/// Gives the range of these values alone.
ValueRange widenExtremes(ValueStatistics& seen, std::span<const float> values, size_t channels) {
  ValueStatistics own{Floats(channels, kInfinity), Floats(channels, -kInfinity)};
  if (channels > 1) {
    includeRows(values, own.lows, own.highs);
  } else {
    const ValueRange range = rangeOf(values);
    own = {{range.min}, {range.max}};
  }
  seen.lows.resize(channels, kInfinity);
  seen.highs.resize(channels, -kInfinity);
  includeRows(own.lows, seen.lows, seen.highs);
  includeRows(own.highs, seen.lows, seen.highs);
  return own.extremes();
}

void updateAverage(std::optional<ValueRange>& average, ValueRange latest) {
  constexpr float kWeight = 0.01F;
  if (!average) average = latest;
  average->min += kWeight * (latest.min - average->min);
  average->max += kWeight * (latest.max - average->max);
}

bool agree(const Floats& a, const Floats& b) {
  // Constant folding may round differently on another CPU.
  const auto close = [](float x, float y) { return !(std::abs(x - y) > 1e-5F * x); };
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), close);
}

Error otherModel() {
  return optionError(
      "they were collected on another model, or with other `outputs` or `shape`; calibrate again");
}

}  // namespace

void observeSpans(Histogram& widths, std::span<const float> values, size_t span) {
  Floats seen;
  for (size_t first = 0; first < values.size(); first += span) {
    ValueRange range{0, 0};
    range.include(values.subspan(first, span));
    if (std::isfinite(range.max - range.min)) seen.push_back(range.max - range.min);
  }
  widths.observe(seen, rangeOf(seen).peak());
}

ValueRange ValueStatistics::extremes() const {
  ValueRange range;
  for (size_t i = 0; i < lows.size(); ++i) range.include(ValueRange{lows[i], highs[i]});
  return range;
}

std::string rowSampleKey(const Node& product) {
  if (product.is<ConvOp>()) return "windows/" + product.name();
  return "rows/" + lookBackPast<DynamicRoundOp>(*product.operand(0)).name();
}

Statistics Statistics::startFor(const Graph& graph) {
  Statistics statistics;
  for (const Node& node : graph) {
    if (!node.constant() || !isFloat(node.dtype()) || node.constant()->elements() == 0) continue;
    const std::span<const float> weights = node.constant()->values<float>();
    double sum = 0;
    for (const float weight : weights) sum += std::abs(weight);
    statistics.fingerprint.push_back(static_cast<float>(sum / static_cast<double>(weights.size())));
  }
  return statistics;
}

void Statistics::observe(const Node& node, const TensorView& value,
                         const StatisticsRequest& request) {
  if (!isFloat(value.dtype) || value.elements() == 0) return;
  const std::span<const float> elements = value.values<float>();
  ValueStatistics& seen = values[node.name()];
  const ValueRange range = widenExtremes(seen, elements, channelsOf(node));
  if (!seen.extremes().isBounded()) {
    seen.histogram = {};
  } else if (!seen.histogram.isEmpty() || !onlyRearranges(node) ||
             ofElements(node)->histogram.isEmpty()) {
    seen.histogram.observe(elements, range.peak());
    if (request.movingAverage) updateAverage(seen.movingAverage, range);
    if (request.pt2eHistogram)
      (seen.pt2eHistogram ? *seen.pt2eHistogram : seen.pt2eHistogram.emplace()).observe(elements);
  }

  std::vector<std::string> keys;
  size_t span = 0;
  for (const auto& [product, index] : node.uses()) {
    if (index != 0 || !isProduct(*product)) continue;
    span = std::max<size_t>(span,
                            product->is<ConvOp>() ? value.dims.product(1, 4) : value.dims.back());
    const std::string key = rowSampleKey(*product);
    if (!hasWeightMatrix(*product) || request.sampledRows == 0 || llvm::is_contained(keys, key))
      continue;
    keys.push_back(key);
    samples.try_emplace(key, WeightMatrix(*product).rowDepth(), request.sampledRows)
        .first->second.observe(*product, value);
  }
  if (span > 0) observeSpans(seen.spanWidths, elements, span);
}

Status Statistics::include(const Statistics& other) {
  if (!agree(fingerprint, other.fingerprint)) return otherModel();
  const auto dependsOnOrder = [](const auto& entry) { return entry.second.dependsOnOrder(); };
  if (calls > 0 && other.calls > 0 &&
      (llvm::any_of(values, dependsOnOrder) || llvm::any_of(other.values, dependsOnOrder))) {
    return makeError(
        "the observers moving_average and pt2e_histogram depend on the order of the samples, so "
        "their statistics cannot be merged; calibrate in one pass, or with another observer");
  }
  for (const auto& [name, theirs] : other.values) {
    const auto [place, isNew] = values.try_emplace(name, theirs);
    if (isNew) continue;
    ValueStatistics& mine = place->second;
    if (mine.lows.size() != theirs.lows.size()) return otherModel();
    includeRows(theirs.lows, mine.lows, mine.highs);
    includeRows(theirs.highs, mine.lows, mine.highs);
    mine.histogram.include(theirs.histogram);
    if (!mine.extremes().isBounded()) mine.histogram = {};
    mine.spanWidths.include(theirs.spanWidths);
  }
  for (const auto& [key, theirs] : other.samples) {
    RowSample& mine = samples.try_emplace(key, theirs).first->second;
    if (mine.depth() != theirs.depth()) return otherModel();
    mine.include(theirs);
  }
  for (const auto& [key, theirs] : other.moments) {
    const auto [mine, isNew] = moments.try_emplace(key, theirs);
    if (!mine->second.isLike(theirs)) return otherModel();
    if (!isNew) mine->second.include(theirs);
  }
  includeSizes(other.largestSizes);
  calls += other.calls;
  return {};
}

Status Statistics::checkDescribes(const Graph& graph) const {
  if (!agree(fingerprint, startFor(graph).fingerprint)) return otherModel();
  for (const auto& [name, seen] : values) {
    const Node* node = graph.find(name);
    if (!node || !isFloat(node->dtype()) ||
        (seen.lows.size() != channelsOf(*node) && seen.lows.size() != 1))
      return otherModel();
  }
  // Calibration may have run attention on a cache as one op.
  std::optional<Graph> composed;
  if (attendsToCache(graph)) Q8C_TRY(composeCacheAttentions(composed.emplace(graph.clone())));
  for (const Node& node : composed ? *composed : graph) {
    const bool isComputed = node.op() || node.kind() == Node::Kind::Input;
    if (isComputed && isFloat(node.dtype()) && elementCount(node.shape()).range().min > 0 &&
        !node.mayGoUnseen() && !of(node))
      return otherModel();
    const RowSample* rows = hasWeightMatrix(node) ? rowsOf(node) : nullptr;
    if (rows && rows->depth() != WeightMatrix(node).rowDepth()) return otherModel();
    const auto known = hasWeightMatrix(node) ? moments.find(rowSampleKey(node)) : moments.end();
    if (known != moments.end() && !known->second.suits(WeightMatrix(node))) return otherModel();
  }
  return {};
}

void Statistics::reduceToMoments(const Graph& graph) {
  // The moments of fewer rows would give them away.
  constexpr int64_t kFewestRows = 8;
  for (const Node& node : graph) {
    if (!hasWeightMatrix(node)) continue;
    const auto rows = samples.extract(rowSampleKey(node));
    if (!rows || rows.mapped().count() < kFewestRows) continue;
    const RowMoments own = RowMoments::of(rows.mapped(), WeightMatrix(node));
    const auto [all, isNew] = moments.try_emplace(rows.key(), own);
    if (!isNew) all->second.include(own);
  }
  samples.clear();
}

void Statistics::makeUpRows(const Graph& graph, int64_t most) {
  for (const Node& node : graph) {
    if (!hasWeightMatrix(node)) continue;
    if (const auto known = moments.extract(rowSampleKey(node)))
      samples.insert_or_assign(known.key(), known.mapped().standIns(WeightMatrix(node), most));
  }
}

const ValueStatistics* Statistics::of(const Node& node) const {
  const auto found = values.find(node.name());
  return found == values.end() ? nullptr : &found->second;
}

const ValueStatistics* Statistics::ofElements(const Node& node) const {
  return of(lookBack(node, [&](const Node& each) {
    return onlyRearranges(each) && of(each) && of(each)->histogram.isEmpty() &&
           of(*each.operand(0));
  }));
}

const RowSample* Statistics::rowsOf(const Node& product) const {
  const auto found = samples.find(rowSampleKey(product));
  return found == samples.end() || found->second.count() == 0 ? nullptr : &found->second;
}

std::optional<float> Statistics::peak(const Node& node) const {
  if (!isFloat(node.dtype())) return std::nullopt;
  if (node.constant()) return rangeOf(node.constant()->values<float>()).peak();
  const ValueStatistics* seen = of(node);
  return seen ? std::optional(seen->extremes().peak()) : std::nullopt;
}

float Statistics::spread(const Node& node) const {
  Floats peaks;
  if (node.constant() && isFloat(node.dtype())) {
    for (const float x : node.constant()->values<float>())
      peaks.push_back(std::isnan(x) ? kInfinity : std::abs(x));
  } else if (const ValueStatistics* seen = of(node)) {
    for (size_t i = 0; i < seen->lows.size(); ++i)
      peaks.push_back(ValueRange{seen->lows[i], seen->highs[i]}.peak());
  }
  std::erase(peaks, 0.0F);
  if (peaks.empty()) return 1;
  const auto quartile = peaks.begin() + (std::ssize(peaks) - 1) / 4;
  std::nth_element(peaks.begin(), quartile, peaks.end());
  return *std::max_element(quartile, peaks.end()) / *quartile;
}

}  // namespace q8c
