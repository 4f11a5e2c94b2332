#include "serializers/cpu/graph_listing.h"

#include <llvm/ADT/DenseMap.h>

namespace q8c {

Listing toListing(const Graph& graph) {
  Listing listing;
  listing.symbols = graph.symbols;
  listing.conditions = graph.conditions;
  llvm::DenseMap<const Node*, ValueId> ids;
  const auto number = [&](const Node& node) { ids.try_emplace(&node, ids.size()); };
  for (const Node* input : graph.inputs()) {
    listing.inputs.push_back({input->name(), input->type()});
    number(*input);
  }
  for (const Node& node : graph) {
    if (!node.constant() && !node.initialValue()) continue;
    listing.constants.push_back(node.constant() ? *node.constant() : *node.initialValue());
    number(node);
  }
  for (const Node& node : graph) {
    if (!node.op()) continue;
    std::vector<ValueId> operands;
    for (const Node* operand : node.operands()) operands.push_back(ids[operand]);
    listing.steps.push_back({node.name(), *node.op(), std::move(operands)});
    number(node);
  }
  for (const Node* output : graph.outputs()) {
    listing.outputs.push_back({output->name(), ids[output->operand(0)]});
  }
  for (const auto& [input, output] : graph.signature().writtenInputs)
    listing.outputs[output].writtenInput = static_cast<uint32_t>(input);
  for (const Node* update : graph.updates()) {
    listing.states.push_back({ids[update->operand(0)], ids[update->operand(1)]});
  }
  return listing;
}

}  // namespace q8c
