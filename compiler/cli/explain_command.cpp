#include "compiler/cli/console.h"
#include "compiler/cli/programs.h"
#include "q8c/compiler/compile.h"

namespace q8c::cli {
namespace {

Result<std::string> explainProgram(const ExplainArguments& arguments) {
  if (!arguments.flagOfModel.empty()) {
    return makeError("{}: is compiled already; drop {}, or give the model", arguments.model,
                     arguments.flagOfModel);
  }
  Program program = Q8C_TRY(Program::load(arguments.model, {.device = "cpu"}));
  if (!arguments.options.method.empty())
    program = Q8C_TRY(program.method(arguments.options.method).within(arguments.model));
  return (arguments.json ? reportOf(program) : explanationOf(program)).within(arguments.model);
}

Result<std::string> explainModel(const ExplainArguments& arguments) {
  CompileOptions options = onConsole(arguments.options);
  options.measuresError = false;
  const Compilation compilation = Q8C_TRY(compile(arguments.model, arguments.calibration, options));
  return arguments.json ? compilation.report() : compilation.explanation();
}

}  // namespace

Status explainCommand(const ExplainArguments& arguments) {
  const bool compiled =
      Q8C_TRY(isProgram({arguments.model, {arguments.options.outputs, arguments.options.shape}}));
  printResult(Q8C_TRY(compiled ? explainProgram(arguments) : explainModel(arguments)));
  return {};
}

}  // namespace q8c::cli
