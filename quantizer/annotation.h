#pragma once

#include <llvm/ADT/DenseMap.h>

#include <variant>

#include "ir/graph.h"
#include "quantizer/spec.h"

namespace q8c {

/// The same observer, and so the same parameters, as an earlier operand of the same node.
struct SharedSpec {
  unsigned operand = 0;
};

/// An operand that gets its parameters in each call.
struct DynamicSpec {
  DynamicRoundOp rounding;
};

/// A tensor that stays in float has no spec.
using Spec = std::variant<std::monostate, QuantSpec, SharedSpec, DynamicSpec>;

/// Which of a node's tensors are quantized: PT2E's QuantizationAnnotation. Wherever one value is
/// given equal specs, it is observed and quantized once.
struct Annotation {
  /// May be shorter than the node's operands.
  llvm::SmallVector<Spec, 2> operands{};
  Spec result{};
};

using Annotations = llvm::DenseMap<const Node*, Annotation>;

}  // namespace q8c
