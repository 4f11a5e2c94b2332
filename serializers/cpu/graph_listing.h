#pragma once

#include "q8c/ir/graph.h"
#include "runtime/format/listing.h"

namespace q8c {

/// The executor's form of a graph: a step for each op node, in order.
Listing toListing(const Graph& graph);

}  // namespace q8c
