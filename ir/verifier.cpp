#include "q8c/ir/verifier.h"

#include <llvm/ADT/DenseSet.h>

#include "ir/bodies.h"

namespace q8c {
namespace {

Status verifyType(const Node& node) {
  if (!node.op() && node.definesValue()) return node.type().check();
  if (node.kind() == Node::Kind::Update && !node.operand(0)->initialValue()) {
    return makeError("updates something that is not a state");
  }
  const TensorType expected = node.op() ? Q8C_TRY(node.op()->infer(typesOf(node.operands())))
                                        : node.operands().back()->type();
  if (mayBeEqual(expected, node.type())) return {};
  return makeError("has type {}, but its operands give {}", node.type().str(), expected.str());
}

Status verifyNode(const Graph& graph, const Node& node,
                  const llvm::DenseSet<const Node*>& defined) {
  for (size_t index = 0; index < node.operands().size(); ++index) {
    if (!defined.contains(node.operand(index))) {
      return makeError("operand {} is not a value defined before it", index);
    }
  }
  for (const Use& use : node.uses()) {
    if (use.user->operand(use.index) != &node) {
      return makeError("lists a use by '{}' that does not exist", use.user->name());
    }
  }
  if (!node.origins().empty() && node.origins().back() >= graph.sourceOps.size()) {
    return makeError("comes from source op {}, which does not exist", node.origins().back());
  }
  return verifyType(node);
}

}  // namespace

Status verify(const Graph& graph) {
  Q8C_TRY(graph.signature().check());
  llvm::DenseSet<const Node*> defined;
  for (const Node& node : graph) {
    Q8C_TRY(verifyNode(graph, node, defined).within(fmt::format("node '{}'", node.name())));
    if (node.definesValue()) defined.insert(&node);
  }
  const auto isFound = [](const Symbol& symbol) { return symbol.dependsOnData; };
  if (hasControl(graph) || llvm::any_of(graph.symbols, isFound)) Q8C_TRY(findBodies(graph));
  return {};
}

}  // namespace q8c
