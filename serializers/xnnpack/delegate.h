#pragma once

#include "q8c/ir/partition.h"
#include "serializers/xnnpack/subgraph.h"

namespace q8c::xnnpack {

/// Translates ops into one XNNPACK graph. An op that it fails on is one that the back end declines,
/// so what is promised and what is written cannot drift apart.
class Delegate {
 public:
  /// A value of the graph, or a constant that a translation made.
  using Source = std::variant<const Node*, Tensor>;

  /// The error is a reason, in words that follow "because".
  Status add(const Node& node);
  [[nodiscard]] bool has(const Node& node) const { return results_.count(&node) > 0; }
  void addOutput(const Node& node) { subgraph_.addOutput(results_.find(&node)->second); }
  /// What the call must pass, in order. Constants that XNNPACK does not pack are among them, as the
  /// runtime may unmap named data once it has loaded the graph.
  [[nodiscard]] const std::vector<Source>& inputs() const { return inputs_; }

  Subgraph& subgraph() { return subgraph_; }

  /// An operand, which is int8 with those levels, or else float.
  Result<Wire> read(const Node& value, std::optional<Levels> levels = {});
  Wire constant(const Tensor& floats);
  Wire scalar(float value) { return constant(Tensor::filled(DType::Float32, {1}, value)); }

 private:
  Subgraph subgraph_;
  llvm::DenseMap<const Node*, Wire> results_;
  std::map<std::pair<const Node*, std::optional<Levels>>, Wire> inputWires_;
  std::vector<Source> inputs_;
};

/// Empty if XNNPACK runs the op.
std::optional<std::string> whyNotDelegated(const Node& node);

/// Those of the op that quantized an int8 value, if one did.
std::optional<Levels> levelsOf(const Node& value);

/// A q8 op's clamp, less what quantizing its result does anyway.
Bounds boundsOf(const Q8Params& params);
/// Those of a q8 op's result.
std::optional<Levels> resultLevelsOf(const Q8Params& params);
/// Fails unless 2^low <= ratio < 2^high.
Status checkScaleRatio(double ratio, int low, int high);

// Each takes the ops that its name says, in float and int8.
Result<Wire> delegateElementwise(Delegate& delegate, const Node& node);
Result<Wire> delegateMovement(Delegate& delegate, const Node& node);
Result<Wire> delegateProduct(Delegate& delegate, const Node& node);
Result<Wire> delegateBlockProduct(Delegate& delegate, const Node& node);
/// Pools, means, norms and softmax.
Result<Wire> delegateReduction(Delegate& delegate, const Node& node);

/// The error for an op that XNNPACK does not have at all.
Error lacks(const Node& node);

}  // namespace q8c::xnnpack
