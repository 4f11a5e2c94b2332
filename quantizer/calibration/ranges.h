#pragma once

#include "quantizer/calibration/statistics.h"

namespace q8c {

/// The range that a spec's observer chooses for values which share a scale. It is unbounded if
/// they held an infinity or a NaN. Fails if the statistics lack what that observer needs.
Result<ValueRange> chooseRange(llvm::ArrayRef<const ValueStatistics*> values, const QuantSpec& spec,
                               llvm::ArrayRef<Observer> added = {});

/// The extremes of a constant: all in one, or for each entry of an axis.
std::vector<ValueRange> rangesOfConstant(const TensorView& tensor, std::optional<int> channelAxis);

/// The same, as far as the spec's observer keeps them.
Result<std::vector<ValueRange>> chooseRangesOfConstant(const TensorView& tensor,
                                                       const QuantSpec& spec,
                                                       llvm::ArrayRef<Observer> added);

}  // namespace q8c
