#include "compiler/cli/console.h"
#include "compiler/cli/programs.h"
#include "compiler/driver/summary.h"
#include "compiler/evaluation/float_ports.h"

namespace q8c::cli {

Status compileCommand(const CompileArguments& arguments) {
  Outcome outcome = Q8C_TRY(compileModel(arguments));
  Compiled& compiled = outcome.compiled;
  const size_t fileBytes = Q8C_TRY(compiled.write(arguments.output));
  // Float ports are put around a program that has int8 ones, which takes its weights.
  const KernelOptions loading{.keepsWeights = hasInt8Ports(compiled.signature)};
  std::shared_ptr<const Executable> program;
  if (!compiled.isOwnProgram()) program = Q8C_TRY(compiled.toExecutable());
  // Memory would peak from here on, and the summary of a file needs only the report.
  compiled = {.backend = compiled.backend, .graph = {}, .report = std::move(compiled.report)};
  // It is the file that runs, where q8c can run it.
  if (!program) program = Q8C_TRY(loadWithNotice(arguments.output, loading));
  const std::vector<OutputError> errors =
      Q8C_TRY(compareWithFloat(outcome, std::move(program), arguments.calibration));
  const std::string explainer = compiled.isOwnProgram()
                                    ? fmt::format("`q8c explain {}`", arguments.output)
                                    : "--report, or `q8c explain` with these flags,";
  printResult(fmt::format("Wrote {}\n{}", arguments.output,
                          summaryOf(outcome, errors, explainer, fileBytes)));
  return {};
}

}  // namespace q8c::cli
