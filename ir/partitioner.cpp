#include "ir/partitioner.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

#include "ir/bodies.h"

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

/// Ops that follow one another with no control between them.
using Run = std::vector<const Node*>;

/// Control has runs of its own, so no partition crosses the border of a body.
void addRuns(const Body& body, std::vector<Run>& runs) {
  runs.emplace_back();
  for (const Statement& statement : body) {
    if (!statement.hasBodies() && !statement.node->is<SizeOp>()) {
      runs.back().push_back(statement.node);
      continue;
    }
    runs.push_back({statement.node});
    for (const Node* next : statement.nexts) runs.back().push_back(next->operand(1));
    for (const Body& inner : statement.bodies) addRuns(inner, runs);
    llvm::append_range(runs.emplace_back(statement.nexts), statement.exits);
    runs.emplace_back();
  }
}

std::vector<Run> runsOf(const Graph& graph) {
  std::vector<Run> runs;
  if (hasControl(graph)) {
    addRuns(findBodies(graph).take(), runs);
    return runs;
  }
  runs.emplace_back();
  for (const Node& node : graph) {
    if (node.op()) runs[0].push_back(&node);
  }
  return runs;
}

Rounds earliestRounds(const Run& run, const Declined& declined) {
  Rounds rounds;
  for (const Node* node : run) {
    size_t round = 0;
    for (const Node* operand : node->operands()) round = std::max(round, rounds.lookup(operand));
    rounds[node] = round + (round % 2 == declined.count(node) ? 1 : 0);
  }
  return rounds;
}

/// Moves each op to the last round of its kind that its readers allow. An op on the inputs, such as
/// a quantize, then runs with the op that reads it, and its result need not cross a border.
void postpone(const Run& run, Rounds& rounds) {
  for (const Node* node : llvm::reverse(run)) {
    if (node->uses().empty()) continue;
    size_t latest = SIZE_MAX;
    const size_t own = rounds.lookup(node);
    for (const Use use : node->uses())
      latest = std::min(latest, rounds.count(use.user) != 0 ? rounds.lookup(use.user) : own);
    const bool leavesProducer = llvm::any_of(node->operands(), [&](const Node* operand) {
      return rounds.count(operand) != 0 && rounds.lookup(operand) == own;
    });
    if (!leavesProducer) rounds[node] = latest - (latest - own) % 2;
  }
}

void findBorder(Partition& partition, const Rounds& rounds) {
  const size_t round = rounds.lookup(partition.nodes[0]);
  const auto isOutside = [&](const Node* node) {
    return rounds.count(node) == 0 || rounds.lookup(node) != round;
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

std::vector<Partition> partitionsOf(const Run& run, const Declined& declined) {
  Rounds rounds = earliestRounds(run, declined);
  postpone(run, rounds);
  std::vector<Partition> partitions;
  for (const Node* node : run) {
    const size_t round = rounds.lookup(node);
    if (round >= partitions.size()) partitions.resize(round + 1);
    partitions[round].isDelegated = round % 2 == 1;
    partitions[round].nodes.push_back(node);
  }
  std::erase_if(partitions, [](const Partition& each) { return each.nodes.empty(); });
  for (Partition& each : partitions) findBorder(each, rounds);
  return partitions;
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
  for (const Run& run : runsOf(graph)) {
    for (Partition& each : partitionsOf(run, result.declined))
      result.partitions.push_back(std::move(each));
  }
  return result;
}

}  // namespace q8c
