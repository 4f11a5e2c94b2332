#pragma once

#include "ir/evaluator.h"
#include "quantizer/annotator.h"

namespace q8c {

/// Hands each call's inputs to `visit` in turn.
using Samples = FunctionRef<Status(FunctionRef<Status(std::span<const Tensor> inputs)> visit)>;

/// Annotates a float graph, calibrates it on the samples and inserts q/dq pairs.
Status quantize(Graph& graph, const Target& target, const Evaluator& evaluator,
                const QuantizationConfig& config, Samples samples);

/// Whether the graph has its quantization parameters already.
bool isQuantized(const Graph& graph);

}  // namespace q8c
