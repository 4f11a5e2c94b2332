#pragma once

#include "ir/graph.h"

namespace q8c {

/// A copy in which the bound symbols are numbers. Fails if an op does not work at those sizes.
Result<Graph> bindSizes(const Graph& graph, const Bindings& bindings);

}  // namespace q8c
