#pragma once

#include "ir/evaluator.h"
#include "ir/partition.h"
#include "runtime/listing.h"

namespace q8c {

/// A target that writes programs.
class Backend : public Target {
 public:
  /// Of its files, as in ".onnx".
  [[nodiscard]] virtual std::string_view suffix() const = 0;

  /// Fails for a float graph that it could never write, before any time goes into calibration.
  [[nodiscard]] virtual Status check(const Graph& /*graph*/) const { return {}; }

  /// Rewrites the fused graph into ops that the back end has, before it is partitioned.
  [[nodiscard]] virtual Status legalize(Graph& /*graph*/, const Evaluator& /*evaluator*/) const {
    return {};
  }

  /// The fused graph, and the same graph as q8c's own executor runs it.
  struct Input {
    const Graph& graph;
    const Partitioning& partitioning;
    const Listing& listing;
  };

  /// Writes the program whole or not at all, and gives its size in bytes. Fails, naming the node,
  /// for what the format cannot express.
  [[nodiscard]] virtual Result<size_t> write(const std::string& path, const Input& input) const = 0;
};

/// Places an error at the source op that the node comes from, as in "node 'fc' (aten.mm.default)".
std::string describeOrigin(const Graph& graph, const Node& node);

/// Fails if the graph keeps state between calls.
Status checkStateless(const Graph& graph, const Target& target);

}  // namespace q8c
