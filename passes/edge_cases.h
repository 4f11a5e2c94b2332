#pragma once

#include "q8c/passes/pass.h"

namespace q8c {

/// For other runtimes than q8c's, which get these wrong or abort: reductions and float products
/// over an axis that the data may leave empty, and the bins of a real signal that have no imaginary
/// part.
Status spellOutEdgeCases(Graph& graph, const PassContext& context);

}  // namespace q8c
