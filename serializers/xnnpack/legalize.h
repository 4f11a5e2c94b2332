#pragma once

#include "q8c/ir/evaluator.h"

namespace q8c::xnnpack {

/// Rewrites the ops that neither XNNPACK nor the portable kernels have into ones that they do.
Status legalize(Graph& graph, const Evaluator& evaluator);

/// XNNPACK has one static scale each for attention's probabilities, values and results, under which
/// most of a long row would round to 0. This adds int8 products of what each rounding leaves.
Status refineAttention(Graph& graph);

}  // namespace q8c::xnnpack
