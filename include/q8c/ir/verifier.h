#pragma once

#include "q8c/ir/graph.h"

#pragma GCC visibility push(default)

namespace q8c {

/// Checks the signature, that values precede their uses, that use lists mirror operands, and
/// that each node has the type its op infers. An error names the node.
Status verify(const Graph& graph);

}  // namespace q8c

#pragma GCC visibility pop
