#pragma once

#include "q8c/ir/evaluator.h"

namespace q8c::xnnpack {

/// Rewrites the ops that neither XNNPACK nor the portable kernels have into ones that they do.
Status legalize(Graph& graph, const Evaluator& evaluator);

}  // namespace q8c::xnnpack
