#include "compiler/driver/calibration.h"
#include "compiler/cli/console.h"
#include "compiler/cli/models.h"
#include "compiler/report/report_json.h"
#include "compiler/report/report_text.h"

namespace q8c::cli {
namespace {

struct Explanation {
  Signature signature;
  Report report;
};

Result<Explanation> explainProgram(const std::string& path) {
  const std::shared_ptr<const Executable> program =
      Q8C_TRY(Executable::load(path, {.device = "cpu"}));
  Report report = Q8C_TRY(reportFromJson(program->listing().report).within(path));
  return Explanation{program->signature(), std::move(report)};
}

Result<Explanation> explainModel(const ExplainArguments& arguments) {
  Graph graph = Q8C_TRY(openFloatGraph(arguments.model));
  const PipelineOptions options = Q8C_TRY(optionsOf(arguments.calibration));
  Q8C_TRY(runAddedPasses(graph, Pass::Stage::Float, options));
  Q8C_TRY(checkOptions(graph, arguments.calibration, options));
  const Statistics statistics =
      Q8C_TRY(statisticsFor(graph, arguments.model, arguments.calibration, options));
  Compiled compiled = Q8C_TRY(runPipeline(std::move(graph), options, statistics));
  return Explanation{std::move(compiled.signature), std::move(compiled.report)};
}

}  // namespace

Status explainCommand(const ExplainArguments& arguments) {
  const bool compiled = Q8C_TRY(isProgram(arguments.model));
  const Explanation explanation =
      Q8C_TRY(compiled ? explainProgram(arguments.model.path) : explainModel(arguments));
  printResult(
      (arguments.json ? reportToJson : reportToText)(explanation.report, explanation.signature));
  return {};
}

}  // namespace q8c::cli
