#pragma once

#include "q8c/quantizer/annotation.h"
#include "quantizer/context.h"
#include "quantizer/methods/shared_weights.h"

namespace q8c {

/// Puts a quantize and a dequantize on every annotated tensor, and stores annotated constants as
/// int8: PT2E's convert step. The result defines what the int8 program computes.
Status insertQdq(Graph& graph, const Annotations& annotations, QuantizerContext& context,
                 SharedWeights& shared);

}  // namespace q8c
