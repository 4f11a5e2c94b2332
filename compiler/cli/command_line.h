#pragma once

#include "compiler/cli/commands.h"

namespace q8c::cli {

/// Gives the exit status.
int runCommandLine(int argc, char** argv);

/// Reads the words that follow `q8c compile`, without an output, and loads their plugins.
Result<CompileArguments> parseCompileArguments(std::vector<std::string> words);

}  // namespace q8c::cli
