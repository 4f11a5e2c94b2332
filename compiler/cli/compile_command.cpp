#include "compiler/cli/console.h"
#include "compiler/cli/programs.h"
#include "compiler/cli/summary.h"

namespace q8c::cli {

Status compileCommand(const CompileArguments& arguments) {
  const Outcome outcome = Q8C_TRY(compileModel(arguments));
  const Compiled& compiled = outcome.compiled;
  const size_t fileBytes = Q8C_TRY(compiled.write(arguments.output));
  // It is the file that runs, where q8c can run it.
  const std::vector<OutputError> errors = Q8C_TRY(compareWithFloat(
      outcome,
      Q8C_TRY(compiled.isOwnProgram() ? loadWithNotice(arguments.output) : compiled.toExecutable()),
      arguments.calibration));
  const std::string explainer = compiled.isOwnProgram()
                                    ? fmt::format("`q8c explain {}`", arguments.output)
                                    : "--report, or `q8c explain` with these flags,";
  printResult(fmt::format("Wrote {}\n{}", arguments.output,
                          summaryOf(outcome, errors, explainer, fileBytes)));
  return {};
}

}  // namespace q8c::cli
