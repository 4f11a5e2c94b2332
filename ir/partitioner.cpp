#include "ir/partitioner.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

namespace q8c {
namespace {

using Declined = llvm::DenseMap<const Node*, std::string>;
/// Delegated ops run in odd rounds. As the others go first, there are as few of those as can be.
using Rounds = llvm::DenseMap<const Node*, size_t>;

void declineLoneTrifles(const Graph& graph, const Target& target, Declined& declined) {
  llvm::DenseSet<const Node*> working;
  std::vector<const Node*> pending;
  const auto reach = [&](const Node* node) {
    if (node->op() && declined.count(node) == 0 && working.insert(node).second)
      pending.push_back(node);
  };
  for (const Node& node : graph) {
    if (node.op() && target.repaysDelegating(node)) reach(&node);
  }
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    for (const Node* operand : node->operands()) reach(operand);
    for (const Use use : node->uses()) reach(use.user);
  }
  // With nothing to fall back to anyway, the graph stays whole.
  if (declined.empty()) return;
  for (const Node& node : graph) {
    if (node.op() && !working.contains(&node))
      declined.try_emplace(&node, "it is too little work to delegate by itself");
  }
}

Rounds earliestRounds(const Graph& graph, const Declined& declined) {
  Rounds rounds;
  for (const Node& node : graph) {
    if (!node.op()) continue;
    size_t round = 0;
    for (const Node* operand : node.operands()) round = std::max(round, rounds.lookup(operand));
    rounds[&node] = round + (round % 2 == declined.count(&node) ? 1 : 0);
  }
  return rounds;
}

/// Moves each op to the last round of its kind that its readers allow. An op on the inputs, such as
/// a quantize, then runs with the op that reads it, and its result need not cross a border.
void postpone(const Graph& graph, Rounds& rounds) {
  for (const Node& node : llvm::reverse(graph)) {
    if (!node.op() || node.uses().empty()) continue;
    size_t latest = SIZE_MAX;
    const size_t own = rounds.lookup(&node);
    for (const Use use : node.uses())
      latest = std::min(latest, use.user->op() ? rounds.lookup(use.user) : own);
    const bool leavesProducer = llvm::any_of(node.operands(), [&](const Node* operand) {
      return operand->op() && rounds.lookup(operand) == own;
    });
    if (!leavesProducer) rounds[&node] = latest - (latest - own) % 2;
  }
}

void findBorder(Partition& partition, const Rounds& rounds) {
  const size_t round = rounds.lookup(partition.nodes[0]);
  const auto isOutside = [&](const Node* node) {
    return !node->op() || rounds.lookup(node) != round;
  };
  llvm::SetVector<const Node*, std::vector<const Node*>> inputs;
  for (const Node* node : partition.nodes) {
    for (const Node* operand : node->operands()) {
      if (!operand->constant() && isOutside(operand)) inputs.insert(operand);
    }
    if (llvm::any_of(node->uses(), [&](Use use) { return isOutside(use.user); }))
      partition.outputs.push_back(node);
  }
  partition.inputs = inputs.takeVector();
}

}  // namespace

Partitioning partition(const Graph& graph, const Target& target) {
  Partitioning result;
  for (const Node& node : graph) {
    if (!node.op()) continue;
    if (std::optional<std::string> reason = target.whyDeclined(node))
      result.declined[&node] = std::move(*reason);
  }
  declineLoneTrifles(graph, target, result.declined);
  Rounds rounds = earliestRounds(graph, result.declined);
  postpone(graph, rounds);

  for (const Node& node : graph) {
    if (!node.op()) continue;
    const size_t round = rounds.lookup(&node);
    if (round >= result.partitions.size()) result.partitions.resize(round + 1);
    result.partitions[round].isDelegated = round % 2 == 1;
    result.partitions[round].nodes.push_back(&node);
  }
  std::erase_if(result.partitions, [](const Partition& each) { return each.nodes.empty(); });
  for (Partition& each : result.partitions) findBorder(each, rounds);
  return result;
}

}  // namespace q8c
