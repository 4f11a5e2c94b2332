#include "quantizer/ranges.h"

namespace q8c {

Result<ValueRange> chooseRange(llvm::ArrayRef<const ValueStatistics*> values,
                               const QuantSpec& spec) {
  ValueRange extremes;
  for (const ValueStatistics* value : values) extremes.include(value->extremes());
  if (!extremes.isBounded() || extremes.isEmpty() || spec.observer == ObserverKind::MinMax)
    return extremes;

  Histogram histogram;
  Pt2eHistogram pt2eHistogram;
  ValueRange range;
  for (const ValueStatistics* value : values) {
    histogram.include(value->histogram);
    if (value->histogram.isEmpty() || !value->knowsTails) {
      // Nothing is known of its tails, so none are clipped.
      range.include(value->extremes());
    } else if (spec.observer == ObserverKind::MovingAverage && value->movingAverage) {
      range.include(*value->movingAverage);
    } else if (spec.observer == ObserverKind::Pt2eHistogram && value->pt2eHistogram) {
      pt2eHistogram.include(*value->pt2eHistogram);
    } else if (spec.observer >= ObserverKind::MovingAverage) {
      return makeError(
          "the statistics were collected without the observer {}; calibrate again with it",
          nameOf(spec.observer));
    }
  }
  if (spec.observer == ObserverKind::Histogram) range.include(histogram.bestRange(extremes, spec));
  if (spec.observer == ObserverKind::Percentile)
    range.include(histogram.trimmedRange(extremes, (100 - spec.percentile) / 200));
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

}  // namespace q8c
