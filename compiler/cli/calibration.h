#pragma once

#include "compiler/cli/commands.h"
#include "compiler/pipeline.h"

namespace q8c::cli {

/// With the recipe that the file and the flags make together, checked against the model.
Result<CompileOptions> optionsFor(const Graph& graph, const CalibrationArguments& arguments);

/// Merges the saved statistics with those of `--calib`, and saves the result if asked to. It says
/// so if there are none, or if the model needs none.
Result<Statistics> statisticsFor(const Graph& graph, const ModelArguments& model,
                                 const CalibrationArguments& arguments,
                                 const CompileOptions& options);

}  // namespace q8c::cli
