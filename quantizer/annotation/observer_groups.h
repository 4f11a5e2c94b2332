#pragma once

#include <llvm/ADT/IntEqClasses.h>

#include "q8c/quantizer/annotation.h"

namespace q8c {

/// The annotated tensors, grouped by the parameters that they share: PT2E's prepare step.
class ObserverGroups {
 public:
  using GroupId = unsigned;

  struct Group {
    /// A QuantSpec, a FixedSpec or a DerivedSpec.
    const Spec* spec = nullptr;
    std::vector<const Node*> values{};
    /// Those of a derived spec.
    std::vector<GroupId> sources{};
  };

  /// Fails if a spec refers to a site without static parameters. The annotations must outlive it.
  static Result<ObserverGroups> create(const Graph& graph, const Annotations& annotations);

  /// Empty where the tensor stays in float.
  [[nodiscard]] std::optional<GroupId> ofOperand(const Node& node, unsigned index) const {
    return ofApplied({&node, index});
  }
  [[nodiscard]] std::optional<GroupId> ofResult(const Node& node) const {
    return ofApplied({&node});
  }

  [[nodiscard]] size_t size() const { return groups_.size(); }
  const Group& operator[](GroupId group) const { return groups_[group]; }

 private:
  /// A value under one spec, by its index in `specs_`.
  using Member = unsigned;
  using SiteKey = std::pair<const Node*, int>;

  explicit ObserverGroups(const Annotations& annotations) : annotations_(&annotations) {}

  static SiteKey keyOf(Site site) {
    return {site.node, site.operand ? static_cast<int>(*site.operand) : -1};
  }
  /// Null unless it is static.
  [[nodiscard]] const Spec* specAt(Site site) const;
  Member memberOf(const Node& value, const Spec& spec);
  Status join(Site site);
  Status findSources(Group& group) const;
  /// A node that stays in float has groups only for others to refer to.
  [[nodiscard]] std::optional<GroupId> ofApplied(Site site) const;

  const Annotations* annotations_;
  std::vector<const Spec*> specs_;
  llvm::IntEqClasses classes_;
  llvm::DenseMap<const Node*, llvm::SmallVector<Member, 1>> membersOfValue_;
  llvm::DenseMap<SiteKey, Member> memberAt_;
  std::vector<Group> groups_;
};

}  // namespace q8c
