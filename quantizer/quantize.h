#pragma once

#include "ir/evaluator.h"
#include "ir/target.h"
#include "quantizer/recipe.h"
#include "quantizer/statistics.h"

namespace q8c {

/// Hands each call's inputs to `visit` in turn.
using Samples = FunctionRef<Status(FunctionRef<Status(std::span<const Tensor> inputs)> visit)>;

struct QuantizeOptions {
  Recipe recipe{};
  Effort effort = Effort::Default;
};

/// Runs a float graph on the samples. The options only say which costly extras to record.
Result<Statistics> calibrate(const Graph& graph, const Evaluator& evaluator,
                             const QuantizeOptions& options, Samples samples);

/// Annotates a float graph and inserts q/dq pairs. If the statistics cover no calls, every product
/// is quantized dynamically and all else stays in float.
Status quantize(Graph& graph, const Target& target, const Evaluator& evaluator,
                const QuantizeOptions& options, Statistics statistics);

/// Whether the graph has its quantization parameters already.
bool isQuantized(const Graph& graph);

}  // namespace q8c
