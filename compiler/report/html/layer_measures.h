#pragma once

#include "compiler/evaluation/layer_errors.h"
#include "compiler/pipeline.h"
#include "importers/data/calls/calls.h"

namespace q8c {

/// What running a compiled model on q8c's executor shows of each step.
struct LayerMeasures {
  /// On what, or why nothing was measured.
  std::string method;
  std::vector<OutputError> outputs{};
  std::vector<LayerError> errors{};
  /// By name. Each step is timed by itself, so they add up to more than a call.
  llvm::StringMap<double> milliseconds{};
  double callMs = 0;
};

/// Errors are over all the calls, and times are those of the first.
Result<LayerMeasures> measureLayers(const CompiledMethod& compiled, const Graph& reference,
                                    std::span<const Call> calls, const PipelineOptions& options);

}  // namespace q8c
