#pragma once

#include "compiler/cli/commands.h"
#include "compiler/pipeline.h"
#include "importers/data/data_set.h"

// Opening what the command line names. Each prints the importer's warnings.
namespace q8c::cli {

/// The graph as it was imported.
Result<Graph> importGraph(const ModelArguments& model);
/// The graph after the float pipeline.
Result<Graph> openFloatGraph(const ModelArguments& model, const Poll& poll = {});

/// Fails if it is a program and has options that only a model can take.
Result<bool> isProgram(const ModelArguments& model);
/// A .q8p program, or a model to run unquantized. Fails if `output` is one of its files.
Result<std::shared_ptr<const Executable>> openProgram(const ExecutionArguments& execution,
                                                      const std::string& output = "");

/// Empty if there is none.
std::string tuningCachePath(const ExecutionArguments& execution);

/// The data's first call, or seeded inputs.
Result<Call> timedInputs(const Executable& program, DataArguments input);

/// Images are preprocessed as the program remembers, except where the arguments say otherwise.
Result<DataSet> openInput(const DataArguments& input, const Executable& program);

/// Says so if the program falls back from Vulkan to the CPU.
Result<std::shared_ptr<const Executable>> loadWithNotice(const std::string& path,
                                                         const KernelOptions& options = {});

}  // namespace q8c::cli
