#pragma once

#include "compiler/cli/commands.h"
#include "compiler/pipeline.h"

// What `q8c compile` and Python's q8c.compile share.
namespace q8c::cli {

struct Outcome {
  /// The model as given, after q8c's own float passes.
  Graph reference;
  Compiled compiled;
  /// With the rules that an accuracy target added.
  Recipe recipe;
  /// How that target was met, if there was one.
  std::string target;
  /// What to measure the error on: some calibration calls, or else seeded input, or else nothing.
  std::vector<Call> calls{};
  /// Says which of those, or why there are none.
  std::string method{};
};

/// Does all but write the program, for which the arguments need have no path.
Result<Outcome> compileModel(const CompileArguments& arguments);

}  // namespace q8c::cli
