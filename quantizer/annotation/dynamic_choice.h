#pragma once

#include "quantizer/context.h"

namespace q8c {

/// Fills in `dynamicProducts`, from the error that each way of quantizing would cause.
Status chooseDynamicProducts(const Graph& graph, QuantizerContext& context);

}  // namespace q8c
