#pragma once

#include "q8c/ir/graph.h"
#include "q8c/runtime/function_ref.h"

// Looking past ops that hardly change a value. These go only so far, so that asking at every node
// of a graph takes linear time.
namespace q8c {

/// Real models rearrange a value a few times in a row.
constexpr int kMaxLookPast = 64;

using NodeTest = FunctionRef<bool(const Node& node)>;

/// Goes back through the first operands of the nodes that it `passes`.
const Node& lookBack(const Node& value, NodeTest passes);

template <class... Ops>
const Node& lookBackPast(const Node& value) {
  return lookBack(value, [](const Node& node) { return node.is<Ops...>(); });
}

/// Whether a reader `matches`, or one of a reader that it `passes`, and so on. Gives `ifFar` where
/// that goes on too long.
bool reaches(const Node& value, NodeTest passes, NodeTest matches, bool ifFar = false);

}  // namespace q8c
