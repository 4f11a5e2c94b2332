#pragma once

#include "q8c/ir/evaluator.h"
#include "q8c/ir/target.h"
#include "q8c/quantizer/annotation.h"
#include "quantizer/calibration/statistics.h"
#include "quantizer/methods/applied.h"
#include "quantizer/recipe/recipe.h"

namespace q8c {

/// Hands each call's inputs to `visit` in turn.
using Samples = FunctionRef<Status(FunctionRef<Status(std::span<const Tensor> inputs)> visit)>;

struct QuantizeOptions {
  Recipe recipe{};
  Effort effort = Effort::Default;
  std::vector<Quantizer> quantizers{};
  std::vector<Observer> observers{};
  /// All those of the model, if it has several. A rule need match in only one.
  llvm::ArrayRef<Function> functions{};
};

/// Fails if the recipe does not suit the graph, or names an observer that there is not.
Result<NodeSettings> resolveSettings(const Graph& graph, const QuantizeOptions& options);

/// Runs a float graph, and records what it sees. The options only say which costly extras to
/// record.
class Calibrator {
 public:
  /// The graph must outlive it.
  static Result<Calibrator> create(const Graph& graph, const Evaluator& evaluator,
                                   const QuantizeOptions& options);

  /// Whether statistics of different calls can be merged afterwards.
  [[nodiscard]] bool canMerge() const { return !request_.movingAverage && !request_.pt2eHistogram; }
  Status observe(std::span<const Tensor> inputs, Statistics& statistics) const;

 private:
  Calibrator() = default;

  /// Set if attention on a cache runs as one op, whose scores are then not observed.
  std::unique_ptr<Graph> composed_;
  const Graph* graph_ = nullptr;
  StatisticsRequest request_;
  std::unique_ptr<Evaluation> evaluation_;
};

/// The statistics of all the samples.
Result<Statistics> calibrate(const Graph& graph, const Evaluator& evaluator,
                             const QuantizeOptions& options, Samples samples);

int64_t sampledRowsFor(Effort effort);

/// A float graph, and what calibration saw of it.
struct CalibratedGraph {
  Graph* graph;
  Statistics* statistics;
  /// If set, it gets a copy of the graph as it is just before the q/dq pairs go in.
  Graph* unrounded = nullptr;
  /// If set, it gets what the methods did.
  MethodsByProduct* applied = nullptr;
};

/// Annotates the functions of a model and inserts q/dq pairs. Where the statistics cover no calls,
/// every product is quantized dynamically and all else stays in float. Afterwards they describe the
/// values as equalizing left them.
Status quantize(llvm::ArrayRef<CalibratedGraph> functions, const Target& target,
                const Evaluator& evaluator, const QuantizeOptions& options);
Status quantize(Graph& graph, const Target& target, const Evaluator& evaluator,
                const QuantizeOptions& options, Statistics statistics);

/// Whether the graph has its quantization parameters already.
bool isQuantized(const Graph& graph);

}  // namespace q8c
