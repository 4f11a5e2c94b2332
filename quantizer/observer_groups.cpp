#include "quantizer/observer_groups.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "quantizer/ranges.h"

namespace q8c {
namespace {

/// What a state holds after the first call. Any other value stands for itself.
const Node& laterValueOf(const Node& value) {
  const Node* later = &value;
  // States may pass a value along, or round in a circle.
  std::vector<const Node*> visited;
  while (later->initialValue() && !llvm::is_contained(visited, later)) {
    visited.push_back(later);
    for (const auto& [user, index] : visited.back()->uses()) {
      if (user->kind() == Node::Kind::Update && index == 0) later = user->operand(1);
    }
  }
  return *later;
}

}  // namespace

ObserverGroups::ObserverGroups(const Graph& graph, const Annotations& annotations) {
  for (const Node& node : graph) {
    const auto found = annotations.find(&node);
    if (found == annotations.end()) continue;
    Sites sites;
    for (const Spec& spec : found->second.operands) {
      sites.operands.push_back(join(*node.operand(sites.operands.size()), spec, sites));
    }
    sites.result = join(node, found->second.result, sites);
    sites_[&node] = std::move(sites);
  }

  classes_.compress();
  groups_.resize(classes_.getNumClasses());
  for (const Node& node : graph) {
    for (const Member member : membersOfValue_.lookup(&node)) {
      Group& group = groups_[classes_[member]];
      if (group.values.empty()) group.spec = specs_[member];
      group.values.push_back(&node);
    }
  }
}

std::optional<ObserverGroups::Member> ObserverGroups::join(const Node& value, const Spec& spec,
                                                           const Sites& sites) {
  if (const auto* shared = std::get_if<SharedSpec>(&spec)) {
    assert(shared->operand < sites.operands.size() && sites.operands[shared->operand]);
    const Member leader = *sites.operands[shared->operand];
    const std::optional<Member> member = join(value, Spec(specs_[leader]), sites);
    classes_.join(leader, *member);
    return member;
  }
  const auto* own = std::get_if<QuantSpec>(&spec);
  if (!own) return std::nullopt;
  auto& members = membersOfValue_[&value];
  for (const Member member : members) {
    if (specs_[member] == *own) return member;
  }
  specs_.push_back(*own);
  classes_.grow(specs_.size());
  return members.emplace_back(specs_.size() - 1);
}

std::optional<ObserverGroups::GroupId> ObserverGroups::groupOf(std::optional<Member> member) const {
  return member ? std::optional(classes_[*member]) : std::nullopt;
}

std::optional<ObserverGroups::GroupId> ObserverGroups::ofOperand(const Node& node,
                                                                 unsigned index) const {
  const auto found = sites_.find(&node);
  if (found == sites_.end() || index >= found->second.operands.size()) return std::nullopt;
  return groupOf(found->second.operands[index]);
}

std::optional<ObserverGroups::GroupId> ObserverGroups::ofResult(const Node& node) const {
  const auto found = sites_.find(&node);
  return found == sites_.end() ? std::nullopt : groupOf(found->second.result);
}

Result<std::vector<QuantizeOp>> ObserverGroups::choose(GroupId group,
                                                       const Statistics& statistics) const {
  std::vector<ValueRange> ranges(1);
  std::vector<const ValueStatistics*> observed;
  for (const Node* value : values(group)) {
    const Tensor* tensor = value->constant() ? value->constant() : value->initialValue();
    if (tensor && spec(group).channelAxis) {
      ranges = rangesOfConstant(*tensor, spec(group).channelAxis);
    } else if (tensor) {
      ranges[0].include(rangesOfConstant(*tensor, std::nullopt)[0]);
    }
    const ValueStatistics* seen =
        value->constant() ? nullptr : statistics.ofElements(laterValueOf(*value));
    if (seen && !llvm::is_contained(observed, seen)) observed.push_back(seen);
    // Probabilities grow as fewer tokens share them, which calibration may never show.
    const Node* softmax = softmaxBehind(*value);
    if (softmax && !softmax->shape()[softmax->as<SoftmaxOp>()->axis].isConstant())
      ranges[0].include(ValueRange{0, 1});
  }
  const Node& first = *values(group)[0];
  if (observed.empty() && ranges[0].isEmpty() && !first.constant() &&
      elementCount(first.shape()) != 0) {
    return makeError("calibration never saw '{}', so it has no scale; add samples that reach it",
                     first.name());
  }
  ranges[0].include(Q8C_TRY(chooseRange(observed, spec(group))));
  std::vector<QuantizeOp> chosen;
  for (const ValueRange& range : ranges) {
    if (!range.isBounded()) {
      return makeError(
          "'{}' held an infinity or a NaN, which no scale covers; check the calibration data and "
          "the weights",
          values(group)[0]->name());
    }
    chosen.push_back(chooseQuantization(range, spec(group)));
  }
  return chosen;
}

}  // namespace q8c
