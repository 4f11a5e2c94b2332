#pragma once

#include "q8c/ir/target.h"

// Errors that several back ends give.
namespace q8c {

/// Places an error at the source op that the node comes from, as in "node 'fc' (aten.mm.default)".
std::string describeOrigin(const Graph& graph, const Node& node);

/// Fails if the graph keeps state between calls.
Status checkStateless(const Graph& graph, const Target& target);

/// For a size, or a condition on sizes, that a runtime lacks the arithmetic for.
Error uncomputableSize(std::string_view runtime, std::string_view size);

}  // namespace q8c
