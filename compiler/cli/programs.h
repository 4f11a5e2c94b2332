#pragma once

#include "compiler/cli/commands.h"

// Opening the program that the command line names.
namespace q8c::cli {

/// Fails if it is a program and has options that only a model can take.
Result<bool> isProgram(const ModelArguments& model);

/// The method that `--method` names, or else the only one.
Result<std::shared_ptr<const Executable>> methodOf(const Executable::Methods& methods,
                                                   const ModelArguments& program);

/// A method of a .q8p program, or of a model to run unquantized. Adds the files that it reads to
/// `sources`.
Result<std::shared_ptr<const Executable>> openProgram(const ExecutionArguments& execution,
                                                      std::vector<std::string>* sources = nullptr);

}  // namespace q8c::cli
