#include "serializers/cpu/graph_listing.h"

#include <llvm/ADT/DenseMap.h>

namespace q8c {
namespace {

bool isAllZero(const Tensor& tensor) {
  const std::string_view bytes(static_cast<const char*>(tensor.data), tensor.bytes());
  return bytes.empty() || (bytes[0] == 0 && bytes.starts_with(bytes.substr(1)));
}

}  // namespace

Listing toListing(const Graph& graph, const Partitioning* onVulkan) {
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
  const auto addStep = [&](const Node& node, bool isOnVulkan) {
    std::vector<ValueId> operands;
    for (const Node* operand : node.operands()) operands.push_back(ids[operand]);
    listing.steps.push_back(
        {node.name(), *node.op(), std::move(operands), isOnVulkan, node.isRescaled});
    number(node);
  };
  if (onVulkan) {
    for (const Partition& partition : onVulkan->partitions) {
      for (const Node* node : partition.nodes) addStep(*node, partition.isDelegated);
    }
  } else {
    for (const Node& node : graph) {
      if (node.op()) addStep(node, false);
    }
  }
  for (const Node* output : graph.outputs()) {
    listing.outputs.push_back({output->name(), ids[output->operand(0)]});
  }
  for (const auto& [input, output] : graph.signature().writtenInputs)
    listing.outputs[output].writtenInput = static_cast<uint32_t>(input);
  for (const Node* update : graph.updates()) {
    const Node& state = *update->operand(0);
    listing.states.push_back(
        {ids[&state], ids[update->operand(1)], state.name(), isAllZero(*state.initialValue())});
  }
  return listing;
}

}  // namespace q8c
