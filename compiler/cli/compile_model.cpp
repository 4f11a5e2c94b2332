#include "compiler/cli/compile_model.h"

#include <filesystem>

#include "compiler/cli/accuracy_target.h"
#include "compiler/cli/calibration.h"
#include "compiler/cli/console.h"
#include "compiler/cli/models.h"
#include "compiler/cli/paths.h"
#include "compiler/formatting.h"
#include "compiler/html/html_report.h"
#include "compiler/latency.h"
#include "compiler/report_json.h"
#include "runtime/files.h"

namespace q8c::cli {
namespace {

bool isHtml(const std::string& report) {
  return suffixOf(report) == ".html" || suffixOf(report) == ".htm";
}

Status checkPaths(const CompileArguments& arguments, const Graph& graph, const Backend& backend) {
  std::vector<std::string> taken = arguments.calibration.inputFiles();
  taken.insert(taken.end(), {arguments.model.path, graph.weightsFile, arguments.accuracy.validation,
                             arguments.accuracy.labels});
  Q8C_TRY(checkOutputPath(arguments.calibration.savedStatistics, taken));
  taken.push_back(arguments.calibration.savedStatistics);
  Q8C_TRY(checkOutputFile(arguments.output, backend.suffix(), taken));
  taken.push_back(arguments.output);
  Q8C_TRY(checkOutputFile(arguments.report, isHtml(arguments.report) ? ".html" : ".json", taken));
  taken.push_back(arguments.report);
  return checkOutputFile(foundRecipePath(arguments), ".json", taken);
}

Status chooseCalls(Outcome& outcome, const CalibrationArguments& arguments,
                   const PipelineOptions& options) {
  if (arguments.backend.fp16) {
    outcome.method = "not measured, as q8c cannot simulate half precision";
    return {};
  }
  const Signature signature = outcome.reference.signature();
  outcome.calls = Q8C_TRY(firstCalibrationCalls(arguments, signature));
  outcome.method =
      fmt::format("{}against the model as given, on {}",
                  outcome.compiled.isOwnProgram() ? "" : "simulated by q8c's executor, ",
                  arguments.hasData() ? counted(outcome.calls.size(), "calibration call")
                                      : "seeded random input");
  if (arguments.hasData()) return {};
  Call seeded = exampleInputs(signature);
  if (Q8C_TRY(options.evaluator().prepare(outcome.reference))->run(seeded, {}).ok()) {
    outcome.calls.push_back(std::move(seeded));
  } else {
    outcome.method = "not measured, as the model rejects random input; pass --calib";
  }
  return {};
}

Result<std::string> htmlOf(const Outcome& outcome, const CompileArguments& arguments,
                           const PipelineOptions& options) {
  LayerMeasures measures{outcome.method};
  if (!outcome.calls.empty()) {
    measures = Q8C_TRY(measureLayers(outcome.compiled, outcome.reference, outcome.calls, options));
    measures.method = fmt::format(
        "Errors are {}. Times are those of q8c's executor on the first call, with {} and {}",
        outcome.method, counted(options.threads, "thread"), nameOf(bestIsa()));
  }
  return reportToHtml(std::filesystem::path(arguments.model.path).filename().string(),
                      outcome.compiled, measures);
}

}  // namespace

Result<Outcome> compileModel(const CompileArguments& arguments) {
  const CalibrationArguments& calibration = arguments.calibration;
  Graph reference = Q8C_TRY(openFloatGraph(arguments.model, calibration.poll));
  PipelineOptions options = Q8C_TRY(optionsOf(calibration));
  Q8C_TRY(checkPaths(arguments, reference, *Q8C_TRY(makeBackend(options.backend))));
  for (const Node* input : reference.inputs()) {
    if (input->uses().empty())
      printWarning(fmt::format("no output depends on the values of input '{}'", input->name()));
  }
  Q8C_TRY(checkAccuracyTarget(reference, arguments));
  Graph graph = reference.clone();
  Q8C_TRY(runAddedPasses(graph, Pass::Stage::Float, options));
  Q8C_TRY(checkOptions(graph, calibration, options));
  const Statistics statistics =
      Q8C_TRY(statisticsFor(graph, arguments.model, calibration, options));
  std::string target =
      arguments.accuracy.target.isSet()
          ? Q8C_TRY(meetAccuracyTarget(reference, graph, arguments, statistics, options))
          : "";
  options.recordsActivations = isHtml(arguments.report);
  Compiled compiled = Q8C_TRY(runPipeline(std::move(graph), options, statistics));
  for (size_t i = reference.warnings.size(); i < compiled.graph.warnings.size(); ++i)
    printWarning(compiled.graph.warnings[i]);
  compiled.listing.report =
      withImageOptions(compiled.listing.report, calibration.data.limits.images);

  Outcome outcome{std::move(reference), std::move(compiled), options.quantization.recipe,
                  std::move(target)};
  Q8C_TRY(chooseCalls(outcome, calibration, options));
  if (!arguments.report.empty()) {
    const std::string report = isHtml(arguments.report)
                                   ? Q8C_TRY(htmlOf(outcome, arguments, options))
                                   : outcome.compiled.listing.report;
    Q8C_TRY(writeFile(arguments.report, report));
  }
  Q8C_TRY(requireInt8(outcome.compiled.report, arguments.requireInt8));
  return outcome;
}

}  // namespace q8c::cli
