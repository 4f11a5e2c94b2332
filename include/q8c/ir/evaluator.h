#pragma once

#include <memory>

#include "q8c/ir/graph.h"
#include "q8c/runtime/function_ref.h"

#pragma GCC visibility push(default)

namespace q8c {

/// A graph that is ready to run. The graph must stay as it is meanwhile.
class Evaluation {
 public:
  /// Sees the value of every input and op as it is computed.
  using Watcher = FunctionRef<void(const Node& node, const TensorView& value)>;

  virtual ~Evaluation() = default;
  virtual Result<std::vector<Tensor>> run(std::span<const Tensor> inputs, Watcher watch) = 0;
  /// The same in memory that is linear in attention's length: the watcher may see its scores and
  /// weights as several runs of whole rows.
  virtual Result<std::vector<Tensor>> runInPieces(std::span<const Tensor> inputs, Watcher watch) {
    return run(inputs, watch);
  }
};

/// Runs graphs for the quantizer and the passes, so that they need no kernels of their own.
class Evaluator {
 public:
  virtual ~Evaluator() = default;
  [[nodiscard]] virtual Result<std::unique_ptr<Evaluation>> prepare(const Graph& graph) const = 0;

  /// Runs independent tasks on the evaluator's threads.
  virtual void forEach(int64_t count, FunctionRef<void(int64_t task)> run) const = 0;

  /// The result of one op whose attributes hold no symbols.
  [[nodiscard]] Result<Tensor> evaluate(const Op& op, const std::vector<Tensor>& operands) const;
};

}  // namespace q8c

#pragma GCC visibility pop
