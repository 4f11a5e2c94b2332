#pragma once

#include "q8c/ir/evaluator.h"
#include "q8c/ir/partition.h"
#include "q8c/runtime/write_file.h"

namespace q8c {

struct Listing;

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

  struct Input {
    /// Fused and legalized.
    const Graph& graph;
    const Partitioning& partitioning;
    /// For q8c's own back ends: the graph as its executor runs it.
    const Listing& listing;
  };

  /// Writes the program whole or not at all, and gives its size in bytes. Fails, naming the node,
  /// for what the format cannot express.
  [[nodiscard]] virtual Result<size_t> write(const std::string& path, const Input& input) const = 0;
};

}  // namespace q8c
