#include <llvm/ADT/STLExtras.h>

#include "passes/passes.h"

namespace q8c {
namespace {

bool isKnownToHold(const Node& node) {
  const Tensor* condition = node.is<AssertOp>() ? node.operand(0)->constant() : nullptr;
  return condition && !llvm::is_contained(condition->values<uint8_t>(), 0);
}

}  // namespace

Status removeDeadCode(Graph& graph, const PassContext& /*context*/) {
  const std::vector<Node*> nodes = graph.snapshot();
  for (Node* node : llvm::reverse(nodes)) {
    if (node->isDead() || (node->uses().empty() && isKnownToHold(*node))) graph.erase(node);
  }
  return {};
}

}  // namespace q8c
