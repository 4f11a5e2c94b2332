#pragma once

#include "compiler/pipeline.h"

namespace q8c {

/// Measures programs for the search.
class Judge {
 public:
  virtual ~Judge() = default;
  /// The squared error of the outputs on a few calls, relative to their size.
  virtual Result<double> noiseOf(std::span<const CompiledMethod> program) = 0;
  virtual Result<bool> accepts(std::span<const CompiledMethod> program) = 0;
};

/// The options' recipe with rules that keep layers in float: those that the judge needs, chosen to
/// cost as few MACs as the search finds. Empty if it accepts not even the float model.
Result<std::optional<Recipe>> findMixedPrecision(const Module& model,
                                                 const PipelineOptions& options,
                                                 const std::vector<Statistics>& statistics,
                                                 Judge& judge,
                                                 FunctionRef<void(double done)> progress);

}  // namespace q8c
