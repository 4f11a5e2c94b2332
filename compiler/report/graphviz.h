#pragma once

#include "q8c/ir/graph.h"

namespace q8c {

/// The graph in Graphviz's language: ops coloured by precision, in a cluster for each module.
/// Constants are left out.
std::string toDot(const Graph& graph);

}  // namespace q8c
