#pragma once

#include "q8c/quantizer/observer.h"

namespace q8c {

/// q8c's own observers. The last two are PT2E's, and depend on the order of the samples.
Q8C_NAMED_ENUM(ObserverKind, MinMax, Histogram, Percentile, MovingAverage, Pt2eHistogram)

/// Those names, and then the names of these.
std::vector<std::string> observerNames(std::span<const Observer> added);

/// Widens a range for each entry of the last axis to cover rows of values.
void includeRows(std::span<const float> values, std::span<float> lows, std::span<float> highs);

/// PT2E's scale and zero point for a bounded range, bit for bit.
QuantizeOp chooseQuantization(ValueRange range, const QuantSpec& spec);

}  // namespace q8c
