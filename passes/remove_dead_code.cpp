#include <llvm/ADT/STLExtras.h>

#include "passes/passes.h"

namespace q8c {

Status removeDeadCode(Graph& graph, const PassContext& /*context*/) {
  const std::vector<Node*> nodes = graph.snapshot();
  for (Node* node : llvm::reverse(nodes)) {
    if (node->uses().empty() && (node->op() || node->constant())) graph.erase(node);
  }
  return {};
}

}  // namespace q8c
