#pragma once

#include "quantizer/methods/rounding.h"

namespace q8c {

/// What rounding a weight takes from each output on average, and so what its bias should gain.
std::vector<double> meanErrorOf(const WeightMatrix& matrix, const RoundedConstant& rounded,
                                const RowSample& rows);

}  // namespace q8c
