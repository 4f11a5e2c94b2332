#include "quantizer/annotation/observer_groups.h"

#include <llvm/ADT/DenseSet.h>

#include "quantizer/annotation/claims.h"

namespace q8c {
namespace {

template <class T>
bool bothEqual(const Spec& a, const Spec& b) {
  const T* first = std::get_if<T>(&a);
  const T* second = std::get_if<T>(&b);
  return first && second && *first == *second;
}

const Node& valueAt(Site site) {
  return site.operand ? *site.node->operand(*site.operand) : *site.node;
}

Error refersToNothing(const Node& node) {
  return makeError("node '{}': its spec refers to a site that no quantizer gave a static spec",
                   node.name());
}

}  // namespace

const Spec* ObserverGroups::specAt(Site site) const {
  const Annotation* annotation = site.node ? annotations_->of(*site.node) : nullptr;
  if (!annotation || (site.operand && *site.operand >= annotation->operands.size())) return nullptr;
  const Spec& spec = site.operand ? annotation->operands[*site.operand] : annotation->result;
  return isStatic(spec) ? &spec : nullptr;
}

ObserverGroups::Member ObserverGroups::memberOf(const Node& value, const Spec& spec) {
  auto& members = membersOfValue_[&value];
  for (const Member member : members) {
    const Spec& other = *specs_[member];
    if (&other == &spec || bothEqual<QuantSpec>(other, spec) || bothEqual<FixedSpec>(other, spec))
      return member;
  }
  specs_.push_back(&spec);
  classes_.grow(specs_.size());
  return members.emplace_back(specs_.size() - 1);
}

Status ObserverGroups::join(Site site) {
  if (!specAt(site)) return {};
  llvm::SmallDenseSet<SiteKey> visited;
  Site leader = site;
  while (memberAt_.count(keyOf(leader)) == 0) {
    const Spec* spec = specAt(leader);
    if (!visited.insert(keyOf(leader)).second)
      return makeError("node '{}': its shared specs form a circle", leader.node->name());
    if (const auto* shared = std::get_if<SharedSpec>(spec)) {
      if (!specAt(shared->with)) return refersToNothing(*leader.node);
      leader = shared->with;
    } else {
      memberAt_[keyOf(leader)] = memberOf(valueAt(leader), *spec);
    }
  }
  const Member first = memberAt_.lookup(keyOf(leader));
  const auto* observed = std::get_if<QuantSpec>(specs_[first]);
  if (observed && observed->channelAxis && &valueAt(site) != &valueAt(leader))
    return makeError(
        "node '{}': two tensors cannot share an observer that has a scale for each channel",
        site.node->name());
  const Member member = memberOf(valueAt(site), *specs_[first]);
  classes_.join(first, member);
  memberAt_[keyOf(site)] = member;
  return {};
}

Status ObserverGroups::findSources(Group& group) const {
  const auto* derived = std::get_if<DerivedSpec>(group.spec);
  if (!derived) return {};
  for (const Site site : derived->from) {
    if (!specAt(site)) return refersToNothing(*group.values[0]);
    group.sources.push_back(classes_[memberAt_.lookup(keyOf(site))]);
  }
  return {};
}

Result<ObserverGroups> ObserverGroups::create(const Graph& graph, const Annotations& annotations) {
  ObserverGroups result(annotations);
  for (const Node& node : graph) {
    if (!annotations.of(node)) continue;
    for (unsigned index = 0; index < node.operands().size(); ++index)
      Q8C_TRY(result.join({&node, index}));
    Q8C_TRY(result.join({&node}));
  }

  result.classes_.compress();
  result.groups_.resize(result.classes_.getNumClasses());
  for (const Node& node : graph) {
    for (const Member member : result.membersOfValue_.lookup(&node)) {
      Group& group = result.groups_[result.classes_[member]];
      group.values.push_back(&node);
      if (group.spec) continue;
      group.spec = result.specs_[member];
      Q8C_TRY(result.findSources(group));
    }
  }
  return result;
}

std::optional<ObserverGroups::GroupId> ObserverGroups::ofApplied(Site site) const {
  const auto found = memberAt_.find(keyOf(site));
  if (found == memberAt_.end() || annotations_->of(*site.node)->staysFloat) return std::nullopt;
  return classes_[found->second];
}

}  // namespace q8c
