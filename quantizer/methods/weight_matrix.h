#pragma once

#include "q8c/ir/graph.h"

namespace q8c {

/// A float convolution or matmul whose weight is one constant matrix, and whose bias is constant.
bool hasWeightMatrix(const Node& node);

/// The weight of such a product as [outputs, depth], whichever way it is stored.
struct WeightMatrix {
  explicit WeightMatrix(const Node& product);

  Tensor tensor;
  int64_t outputs;
  /// The weights of one output: `taps` times the channels of its group.
  int64_t depth;
  int64_t taps = 1;
  int64_t groups = 1;
  bool isDepthFirst;

  [[nodiscard]] int64_t channels() const { return depth / taps * groups; }
  /// The length of the rows in a RowSample, which hold all groups.
  [[nodiscard]] int64_t rowDepth() const { return depth * groups; }
  [[nodiscard]] int64_t groupOf(int64_t output) const { return output / (outputs / groups); }
  /// For each weight of a group's outputs, its place in such a row. Modulo channels(), that is its
  /// input channel.
  [[nodiscard]] Ints placesOf(int64_t group) const;
  [[nodiscard]] bool sumsLike(const WeightMatrix& other) const {
    return isDepthFirst == other.isDepthFirst && groups == other.groups &&
           outputs == other.outputs && taps == other.taps;
  }

  /// All weights as [outputs, depth].
  [[nodiscard]] Tensor rows() const;
  /// From [outputs, depth] back to the order in which the weight is stored.
  [[nodiscard]] Tensor stored(const Tensor& rows) const;
};

/// Adds to the bias of a product, which may have had none, and gives the node that replaces it.
Node* addToBias(Graph& graph, Node& product, const std::vector<double>& terms);

/// Gives a node another constant for an operand, and removes the old one if it is then unused.
void replaceConstant(Graph& graph, Node& reader, unsigned index, Tensor value);

}  // namespace q8c
