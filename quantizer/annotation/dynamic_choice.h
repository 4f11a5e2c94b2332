#pragma once

#include "quantizer/context.h"

namespace q8c {

/// Fills in `unseen`: the inputs that were one number throughout calibration, the operands of a
/// branch that it never took, and all that follows from those alone. No method learns from their
/// rows.
void findUnseenValues(const Graph& graph, QuantizerContext& context);

/// Fills in `dynamicProducts`, from the error that each way of quantizing would cause.
Status chooseDynamicProducts(const Graph& graph, QuantizerContext& context);

}  // namespace q8c
