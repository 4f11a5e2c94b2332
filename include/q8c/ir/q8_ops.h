#pragma once

#include "q8c/ir/graph.h"

#pragma GCC visibility push(default)

// What the q8 ops have in common, for code that takes them apart or writes them out.
namespace q8c {

struct Q8Parts {
  /// The float op that it stands for.
  Op op;
  Q8Params params;
  /// Set for the float operands of a dynamic product.
  std::optional<DynamicRoundOp> firstRounding{};
  std::optional<DynamicRoundOp> secondRounding{};

  [[nodiscard]] bool clamps() const { return params.min > -kInfinity || params.max < kInfinity; }
};

/// Empty unless the node is a Q8<> or DynamicQ8<> op.
std::optional<Q8Parts> partsOf(const Node& node);

/// The constant bias of a static q8 product, in steps of the product of its operands' scales.
/// Zeros if it has none. Empty if the bias is not constant, or if adding a sum to it could
/// overflow.
std::optional<std::vector<int32_t>> integerBiasOf(const Node& product);

}  // namespace q8c

#pragma GCC visibility pop
