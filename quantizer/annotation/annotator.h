#pragma once

#include "q8c/quantizer/annotation.h"
#include "quantizer/context.h"

namespace q8c {

/// Decides which nodes run in int8, and gives each of the others its float reason.
Annotations annotate(Graph& graph, const QuantizerContext& context);

}  // namespace q8c
