#pragma once

#include "q8c/ir/graph.h"
#include "runtime/format/listing.h"

namespace q8c {

/// How a step of a program relates to the float graph that it was compiled from.
struct Counterpart {
  /// False for a step that only converts or moves values.
  bool computes = false;
  /// The node whose work the step does; null if none is known.
  const Node* node = nullptr;
  /// The node whose value the step's result stands for: `node`, or the activation fused into it.
  const Node* value = nullptr;
  /// The result is that value with a scale and a shift for each channel of the last axis.
  bool isScaled = false;
  /// How an int8 result holds real numbers.
  std::optional<QuantizeOp> quantization{};
};

/// One for each step. Steps are matched by name, which the passes keep.
std::vector<Counterpart> findCounterparts(const Listing& listing, const Graph& reference);

}  // namespace q8c
