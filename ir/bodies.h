#pragma once

#include <llvm/ADT/DenseMap.h>

#include <array>

#include "q8c/ir/graph.h"
#include "q8c/runtime/function_ref.h"

// The loops and branches of a graph, whose ops q8c/runtime/ops/control.h describes.
namespace q8c {

struct Statement;
/// In an order in which they can run.
using Body = std::vector<Statement>;

/// One op, or a loop or a cond with all that belongs to it.
struct Statement {
  const Node* node;
  /// A loop has the first. A cond runs that if it holds, or else the second.
  std::array<Body, 2> bodies{};
  /// A loop's loop.next nodes. The second operand of each is its carry.
  std::vector<const Node*> nexts{};
  /// Its loop.stack or cond.merge nodes.
  std::vector<const Node*> exits{};

  [[nodiscard]] bool hasBodies() const { return node->is<LoopOp, CondOp>(); }
};

bool hasControl(const Graph& graph);

/// Fails if a value leaves its body other than by an exit.
Result<Body> findBodies(const Graph& graph);

/// The loop or cond whose body a value is in.
struct Owner {
  const Node* node = nullptr;
  bool otherwise = false;
};
/// Values outside all bodies have no entry.
llvm::DenseMap<const Node*, Owner> ownersOf(const Body& main);

/// Sets each node's `isInBody` and `runs`.
Status noteBodies(Graph& graph);

/// Erases each node that `isDead`, from the last on, and each `size` whose symbol is then unused.
void eraseDead(Graph& graph, FunctionRef<bool(const Node&)> isDead);

}  // namespace q8c
