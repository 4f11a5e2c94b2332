#include <llvm/ADT/STLExtras.h>

#include "ir/bodies.h"
#include "passes/passes.h"

namespace q8c {
namespace {

bool isKnownToHold(const Node& node) {
  const Tensor* condition = node.is<AssertOp>() ? node.operand(0)->constant() : nullptr;
  return condition && !llvm::is_contained(condition->values<uint8_t>(), 0);
}

}  // namespace

Status removeDeadCode(Graph& graph, const PassContext& /*context*/) {
  eraseDead(graph, [](const Node& node) {
    return node.isDead() || (node.uses().empty() && isKnownToHold(node));
  });
  return {};
}

}  // namespace q8c
