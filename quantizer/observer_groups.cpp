#include "quantizer/observer_groups.h"

#include <llvm/ADT/STLExtras.h>

namespace q8c {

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
      if (!group.observer) group = {specs_[member], makeObserver(specs_[member]), node.name()};
    }
    if (node.constant()) observe(node, *node.constant());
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

bool ObserverGroups::needsSamples() const {
  return llvm::any_of(membersOfValue_, [](const auto& entry) { return !entry.first->constant(); });
}

void ObserverGroups::observe(const Node& node, const TensorView& value) {
  for (const Member member : membersOfValue_.lookup(&node)) {
    groups_[classes_[member]].observer->observe(value);
  }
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

Result<std::vector<QuantizeOp>> ObserverGroups::choose(GroupId group) const {
  std::vector<QuantizeOp> chosen;
  for (const ValueRange& range : groups_[group].observer->ranges()) {
    if (!range.isBounded()) {
      return makeError(
          "'{}' held an infinity or a NaN, which no scale covers; check the calibration data and "
          "the weights",
          groups_[group].firstValue);
    }
    chosen.push_back(chooseQuantization(range, spec(group)));
  }
  return chosen;
}

}  // namespace q8c
