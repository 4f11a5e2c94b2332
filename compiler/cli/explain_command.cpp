#include "compiler/cli/commands.h"
#include "compiler/cli/console.h"
#include "compiler/pipeline.h"
#include "compiler/report_json.h"
#include "compiler/report_text.h"

namespace q8c::cli {
namespace {

struct Explanation {
  Signature signature;
  Report report;
};

Result<Explanation> explainProgram(const std::string& path) {
  const std::shared_ptr<const Program> program = Q8C_TRY(Program::load(path));
  Report report = Q8C_TRY(reportFromJson(program->listing().report).within(path));
  return Explanation{program->signature(), std::move(report)};
}

/// Compiles without samples: the scales are then meaningless, but the choices are the real ones.
Result<Explanation> explainModel(const std::string& path) {
  Graph graph = Q8C_TRY(loadFloatGraph(path));
  Signature signature = graph.signature();
  const auto noSamples = [](auto /*visit*/) { return Status(); };
  Compiled compiled = Q8C_TRY(compile(std::move(graph), {}, noSamples).within(path));
  return Explanation{std::move(signature), std::move(compiled.report)};
}

}  // namespace

Status explainCommand(const ExplainArguments& arguments) {
  const bool isProgram = Q8C_TRY(isProgramFile(arguments.path));
  const Explanation explanation =
      Q8C_TRY((isProgram ? explainProgram : explainModel)(arguments.path));
  printResult(
      (arguments.json ? reportToJson : reportToText)(explanation.report, explanation.signature));
  return {};
}

}  // namespace q8c::cli
