#pragma once

#include "compiler/cli/commands.h"
#include "compiler/pipeline.h"

namespace q8c::cli {

/// Where `compile` writes the recipe that meets an accuracy target; empty without either.
std::string foundRecipePath(const CompileArguments& arguments);

/// Fails before any work is done if the flags of the target do not go together.
Status checkAccuracyTarget(const Graph& graph, const CompileArguments& arguments);

/// Adds the layers that must stay in float to the options' recipe, and describes the outcome.
/// `graph` is the `reference` after the plugins' float passes.
Result<std::string> meetAccuracyTarget(const Graph& reference, const Graph& graph,
                                       const CompileArguments& arguments,
                                       const Statistics& statistics, PipelineOptions& options);

}  // namespace q8c::cli
