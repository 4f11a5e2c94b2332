#pragma once

#include "compiler/cli/commands.h"
#include "runtime/execution/executable.h"

// Opening the program that the command line names, with its tuning.
namespace q8c::cli {

/// A .q8p program, or a model to run unquantized. Adds the files that it reads to `sources`.
Result<std::shared_ptr<const Executable>> openProgram(const ExecutionArguments& execution,
                                                      std::vector<std::string>* sources = nullptr);

/// Empty if there is none.
std::string tuningCachePath(const ExecutionArguments& execution);

/// Says so if the program falls back from Vulkan to the CPU.
Result<std::shared_ptr<const Executable>> loadWithNotice(const std::string& path,
                                                         const KernelOptions& options = {});

}  // namespace q8c::cli
