#pragma once

#include "quantizer/annotation/hazards.h"
#include "quantizer/context.h"

namespace q8c {

/// How a node takes part in the quantized program.
enum class Role : uint8_t {
  None,
  /// Reads operands with static scales and computes: a product, a sum, an average.
  Arithmetic,
  /// A product that quantizes its float operands in each call.
  Dynamic,
  /// A clamp that the arithmetic before it applies, with no rounding in between.
  Activation,
  /// Part of a function of one int8 tensor, which needs no rounding inside.
  Table,
  /// Gathers rows of a constant that has a scale for each.
  Embedding,
  /// A product or an embedding whose weight has a scale for each block.
  Blocks,
  /// Rounds the rows that it writes to a cache.
  CacheWrite,
  /// Moves levels, so its operands and result share their parameters.
  Movement,
  /// One of the user's quantizers gave it specs.
  Claimed,
};

/// The choice of precision: which nodes are quantized, and which of their tensors.
class Roles {
 public:
  /// Gives each node that stays in float its reason.
  Roles(Graph& graph, const QuantizerContext& context);

  [[nodiscard]] Role of(const Node& node) const { return roles_.lookup(&node); }
  /// Null unless one of the user's quantizers has the node quantized.
  [[nodiscard]] const Annotation* claimOf(const Node& node) const;
  /// Whether the operand has a static scale.
  [[nodiscard]] bool readsLevels(const Node& node, unsigned index) const;
  /// For a node that computes: whether its result has one.
  [[nodiscard]] bool writesLevels(const Node& node) const;

 private:
  /// The form in which the ops after a value, elementwise ones and movement aside, take it.
  enum class Demand : uint8_t { None, Float, Levels };
  using Reason = std::optional<std::string>;

  [[nodiscard]] bool comesFromLevels(const Node* value) const;
  [[nodiscard]] bool isKeptInFloat(const Node& node) const;
  [[nodiscard]] bool needsExactOperands(const Node& node) const;
  [[nodiscard]] bool readsFloat(const Node& node) const;
  [[nodiscard]] bool hasLevelReader(const Node& node) const;
  [[nodiscard]] bool hasExactReader(const Node& value) const;
  [[nodiscard]] bool isFusedActivation(const Node& node) const;
  [[nodiscard]] const Node* soleArgument(const Node& node) const;
  [[nodiscard]] Reason whyForbidden(const Node& node) const;
  [[nodiscard]] Reason whyNoStaticScale(const Node& node) const;
  [[nodiscard]] Reason whyNotWorthwhile(const Node& node) const;
  [[nodiscard]] std::variant<Role, std::string> roleOrReason(const Node& node) const;
  void traceDemand(const Node& node);
  void followUsers(const Node& node);

  const QuantizerContext& context_;
  const Target& target_;
  Hazards hazards_;
  llvm::DenseMap<const Node*, Demand> demands_;
  llvm::DenseMap<const Node*, Role> roles_;
  llvm::DenseMap<const Node*, const Node*> tableArguments_;
};

}  // namespace q8c
