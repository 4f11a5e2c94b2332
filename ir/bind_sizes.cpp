#include "ir/bind_sizes.h"

#include <llvm/ADT/DenseMap.h>

namespace q8c {
namespace {

Result<Node*> addBound(Graph& graph, const Node& node, llvm::ArrayRef<Node*> operands,
                       const Bindings& bindings) {
  switch (node.kind()) {
    case Node::Kind::Input:
      return graph.addInput(node.name(), node.type().bind(bindings));
    case Node::Kind::Constant:
      return graph.addConstant(node.name(), *node.constant());
    case Node::Kind::State:
      return graph.addState(node.name(), *node.initialValue());
    case Node::Kind::Output:
      return graph.addOutput(node.name(), operands[0]);
    case Node::Kind::Update:
      return graph.addUpdate(operands[0], operands[1]);
    case Node::Kind::Op:
      break;
  }
  return graph.addOp(node.name(), node.op()->bind(bindings), operands)
      .within(fmt::format("node '{}'", node.name()));
}

}  // namespace

Result<Graph> bindSizes(const Graph& graph, const Bindings& bindings) {
  Graph bound;
  bound.symbols = graph.symbols;
  std::erase_if(bound.symbols,
                [&](const Symbol& symbol) { return bindings.contains(symbol.name); });
  for (const SizeCondition& condition : graph.conditions) {
    const Size margin = condition.margin.bind(bindings);
    if (margin.range().max < 0)
      return makeError("these sizes break the condition {}", condition.text);
    if (margin.range().min < 0) bound.conditions.push_back({margin, condition.text});
  }
  bound.writtenInputs = graph.writtenInputs;
  bound.sourceOps = graph.sourceOps;
  bound.warnings = graph.warnings;
  bound.weightsFile = graph.weightsFile;
  llvm::DenseMap<const Node*, Node*> twins;
  for (const Node& node : graph) {
    std::vector<Node*> operands;
    for (const Node* operand : node.operands()) operands.push_back(twins.lookup(operand));
    Node* twin = Q8C_TRY(addBound(bound, node, operands, bindings));
    twin->continueWorkOf(node);
    twins[&node] = twin;
  }
  return bound;
}

}  // namespace q8c
