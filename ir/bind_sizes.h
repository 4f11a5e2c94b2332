#pragma once

#include "q8c/ir/graph.h"

namespace q8c {

/// A copy in which the bound symbols are numbers. Fails if those sizes break a condition or an op.
Result<Graph> bindSizes(const Graph& graph, const Bindings& bindings);

}  // namespace q8c
