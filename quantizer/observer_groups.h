#pragma once

#include <llvm/ADT/IntEqClasses.h>

#include "quantizer/annotation.h"
#include "quantizer/statistics.h"

namespace q8c {

/// The annotated tensors, grouped by the observer that they share: PT2E's prepare step.
class ObserverGroups {
 public:
  using GroupId = unsigned;

  ObserverGroups(const Graph& graph, const Annotations& annotations);

  /// Empty where the tensor stays in float.
  [[nodiscard]] std::optional<GroupId> ofOperand(const Node& node, unsigned index) const;
  [[nodiscard]] std::optional<GroupId> ofResult(const Node& node) const;

  [[nodiscard]] size_t size() const { return groups_.size(); }
  [[nodiscard]] const QuantSpec& spec(GroupId group) const { return groups_[group].spec; }
  [[nodiscard]] llvm::ArrayRef<const Node*> values(GroupId group) const {
    return groups_[group].values;
  }
  /// One quantization, or one per channel. Fails if an infinity or a NaN was observed.
  [[nodiscard]] Result<std::vector<QuantizeOp>> choose(GroupId group,
                                                       const Statistics& statistics) const;

 private:
  /// A value under one spec, by its index in `specs_`.
  using Member = unsigned;
  struct Sites {
    llvm::SmallVector<std::optional<Member>, 2> operands;
    std::optional<Member> result;
  };
  struct Group {
    QuantSpec spec;
    std::vector<const Node*> values;
  };

  std::optional<Member> join(const Node& value, const Spec& spec, const Sites& sites);
  [[nodiscard]] std::optional<GroupId> groupOf(std::optional<Member> member) const;

  std::vector<QuantSpec> specs_;
  llvm::IntEqClasses classes_;
  llvm::DenseMap<const Node*, llvm::SmallVector<Member, 1>> membersOfValue_;
  llvm::DenseMap<const Node*, Sites> sites_;
  std::vector<Group> groups_;
};

}  // namespace q8c
