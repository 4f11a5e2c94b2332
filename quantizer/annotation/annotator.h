#pragma once

#include "q8c/quantizer/annotation.h"
#include "quantizer/context.h"

namespace q8c {

/// The users' claims, and then q8c's own patterns for the nodes whose role is to be quantized. Each
/// of the others gets its float reason.
Result<Annotations> annotate(Graph& graph, const QuantizerContext& context);

}  // namespace q8c
