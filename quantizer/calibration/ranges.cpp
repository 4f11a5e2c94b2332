#include "quantizer/calibration/ranges.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/user_code.h"

namespace q8c {
namespace {

Result<ValueRange> ask(llvm::ArrayRef<Observer> observers, const Distribution& seen,
                       const QuantSpec& spec) {
  const Observer* observer =
      llvm::find_if(observers, [&](const Observer& each) { return each.name == spec.observer; });
  assert(observer != observers.end());
  const ValueRange range = Q8C_TRY(callUserCode([&]() -> Result<ValueRange> {
                                     return observer->chooseRange(seen, spec);
                                   }).within(fmt::format("the observer '{}'", observer->name)));
  if (range.isBounded() && !range.isEmpty()) return range;
  return makeError("the observer '{}' chose {} to {}, which is not a range", observer->name,
                   range.min, range.max);
}

}  // namespace

Result<ValueRange> chooseRange(llvm::ArrayRef<const ValueStatistics*> values, const QuantSpec& spec,
                               llvm::ArrayRef<Observer> added) {
  const std::optional<ObserverKind> kind = parseEnum<ObserverKind>(spec.observer);
  ValueRange extremes;
  for (const ValueStatistics* value : values) extremes.include(value->extremes());
  if (!extremes.isBounded() || extremes.isEmpty() || kind == ObserverKind::MinMax) return extremes;

  if (kind == ObserverKind::Histogram && spec.max > INT8_MAX) {
    // Sixteen bits have two to spare for values that calibration missed.
    constexpr float kHeadroom = 4;
    const ValueRange roomy{extremes.min * kHeadroom, extremes.max * kHeadroom};
    return roomy.isBounded() ? roomy : extremes;
  }
  Histogram histogram;
  Pt2eHistogram pt2eHistogram;
  ValueRange range;
  for (const ValueStatistics* value : values) {
    histogram.include(value->histogram);
    if (value->histogram.isEmpty() || !value->knowsTails) {
      // Nothing is known of its tails, so none are clipped.
      range.include(value->extremes());
    } else if (kind == ObserverKind::MovingAverage && value->movingAverage) {
      range.include(*value->movingAverage);
    } else if (kind == ObserverKind::Pt2eHistogram && value->pt2eHistogram) {
      pt2eHistogram.include(*value->pt2eHistogram);
    } else if (kind >= ObserverKind::MovingAverage) {
      return makeError(
          "the statistics were collected without the observer {}; calibrate again with it",
          spec.observer);
    }
  }
  if (kind == ObserverKind::Histogram) range.include(histogram.bestRange(extremes, spec));
  if (kind == ObserverKind::Percentile)
    range.include(histogram.trimmedRange(extremes, (100 - spec.percentile) / 200));
  if (!kind && !histogram.isEmpty())
    range.include(Q8C_TRY(ask(added, {extremes, histogram.bins()}, spec)));
  range.include(pt2eHistogram.range());
  return range;
}

std::vector<ValueRange> rangesOfConstant(const TensorView& tensor, std::optional<int> channelAxis) {
  const std::span<const float> values = tensor.values<float>();
  if (values.empty()) return {{}};
  const size_t run = tensor.dims.product(channelAxis.value_or(-1) + 1, tensor.dims.rank());
  std::vector<ValueRange> ranges(channelAxis ? tensor.dims[*channelAxis] : 1);
  for (size_t first = 0; first < values.size();) {
    for (ValueRange& range : ranges)
      range.include(values.subspan(std::exchange(first, first + run), run));
  }
  return ranges;
}

Result<std::vector<ValueRange>> chooseRangesOfConstant(const TensorView& tensor,
                                                       const QuantSpec& spec,
                                                       llvm::ArrayRef<Observer> added) {
  std::vector<ValueRange> ranges = rangesOfConstant(tensor, spec.channelAxis);
  if (spec.observer == nameOf(ObserverKind::MinMax)) return ranges;
  const std::span<const float> values = tensor.values<float>();
  const size_t run = tensor.dims.product(spec.channelAxis.value_or(-1) + 1, tensor.dims.rank());
  for (size_t channel = 0; channel < ranges.size(); ++channel) {
    ValueRange& range = ranges[channel];
    if (range.isEmpty() || !range.isBounded()) continue;
    Floats own;
    for (size_t first = channel * run; first < values.size(); first += ranges.size() * run)
      llvm::append_range(own, values.subspan(first, run));
    ValueStatistics seen{.lows = {range.min}, .highs = {range.max}, .movingAverage = range};
    seen.histogram.observe(own, range.peak());
    if (spec.observer == nameOf(ObserverKind::Pt2eHistogram))
      seen.pt2eHistogram.emplace().observe(own);
    range = Q8C_TRY(chooseRange(&seen, spec, added));
  }
  return ranges;
}

}  // namespace q8c
