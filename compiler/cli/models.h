#pragma once

#include "compiler/cli/commands.h"
#include "compiler/pipeline.h"

// Opening the model that the command line names. Each prints the importer's warnings.
namespace q8c::cli {

/// The graph as it was imported.
Result<Graph> importGraph(const ModelArguments& model);
/// The graph after the float pipeline.
Result<Graph> openFloatGraph(const ModelArguments& model, const Poll& poll = {});

/// Fails if it is a program and has options that only a model can take.
Result<bool> isProgram(const ModelArguments& model);

}  // namespace q8c::cli
