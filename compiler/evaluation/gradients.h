#pragma once

#include <llvm/ADT/DenseMap.h>

#include "importers/aten/value.h"
#include "q8c/ir/evaluator.h"

namespace q8c {

/// Extends a float graph by a pass backwards. It gives each value's gradient of the sum of the
/// outputs times their seeds. With seeds of random sign, an error's dot product with that gradient
/// has, as its mean square, the energy that the error has on reaching the outputs. So one run
/// weighs the errors of all layers, where trying them one by one would take a run for each.
///
/// Only the size of a gradient matters here. Max pools spread theirs over the window, and none
/// passes through integers, state or bodies, or into a convolution's weights.
class BackwardPass {
 public:
  using Value = importer::Value;
  /// Without `operand`, the gradient is that of the node's value. Otherwise it is the part of that
  /// operand's which comes through the node.
  using Visitor =
      FunctionRef<void(Node& node, std::optional<unsigned> operand, const Value& gradient)>;

  /// Adds an input for each output that takesSeeds(), after the graph's own, for its seeds.
  explicit BackwardPass(Graph& graph);

  [[nodiscard]] Value valueOf(Node* node) { return {builder_, node}; }
  [[nodiscard]] Value constant(Tensor tensor) { return builder_.constant(std::move(tensor)); }
  /// The nodes that the graph had.
  [[nodiscard]] llvm::ArrayRef<Node*> nodes() const { return nodes_; }
  /// Divides each output's seeds by its norm, so that errors count relative to it.
  void relateSeedsToOutputs();
  /// Goes from the last node to the first.
  void propagate(Visitor visit);
  /// Drops what no output needs, and computes what needs no input.
  Status finish(const Evaluator& evaluator);

 private:
  Graph& graph_;
  importer::Builder builder_;
  std::vector<Node*> nodes_;
  llvm::DenseMap<const Node*, Value> gradients_;
};

inline bool takesSeeds(const TensorType& output) {
  return isFloat(output.dtype) && !output.dependsOnData();
}

/// A tensor of 1 and -1, the same for the same `seed`.
Tensor randomSigns(const Dims& dims, uint64_t seed);

}  // namespace q8c
