#include "compiler/cli/commands.h"
#include "compiler/cli/console.h"
#include "compiler/files/program_files.h"
#include "q8c/compiler/compile.h"

namespace q8c::cli {

Status compileCommand(const CompileArguments& arguments) {
  const std::string& output = arguments.options.output;
  const Compilation compilation =
      Q8C_TRY(compile(arguments.model, arguments.calibration, onConsole(arguments.options)));
  const std::string explainer = Q8C_TRY(isProgramFile(output))
                                    ? fmt::format("`q8c explain {}`", output)
                                    : "--report report.html";
  printResult(fmt::format("Wrote {}\n{}", output, compilation.summary(explainer)));
  return {};
}

}  // namespace q8c::cli
