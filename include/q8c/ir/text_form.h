#pragma once

#include <string>

#include "q8c/ir/graph.h"

#pragma GCC visibility push(default)

namespace q8c {

/// A dump for people, a line per node. It omits default attributes and shortens long lists.
std::string toText(const Graph& graph);

}  // namespace q8c

#pragma GCC visibility pop
