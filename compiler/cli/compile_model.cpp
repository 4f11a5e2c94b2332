#include "compiler/cli/compile_model.h"

#include <cmath>
#include <filesystem>

#include "compiler/driver/accuracy_target.h"
#include "compiler/driver/calibration.h"
#include "compiler/cli/console.h"
#include "compiler/cli/models.h"
#include "compiler/files/paths.h"
#include "support/messages/formatting.h"
#include "compiler/report/html/html_report.h"
#include "compiler/evaluation/latency.h"
#include "compiler/evaluation/model_digest.h"
#include "compiler/report/report_json.h"
#include "support/default_arithmetic.h"
#include "support/files.h"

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
  Q8C_TRY(checkOutputFile(arguments.report,
                          isHtml(arguments.report) ? suffixOf(arguments.report) : ".json", taken));
  taken.push_back(arguments.report);
  return checkOutputFile(foundRecipePath(arguments), ".json", taken);
}

/// Int8 holds no NaN, so a call that meets one on its way has no error to measure.
Result<bool> hasAnswer(const Graph& graph, const Call& call, const PipelineOptions& options) {
  bool metNan = false;
  const auto watch = [&](const Node& /*node*/, const TensorView& value) {
    metNan = metNan ||
             (isFloat(value.dtype) &&
              std::ranges::any_of(value.values<float>(), [](float x) { return std::isnan(x); }));
  };
  return Q8C_TRY(options.evaluator().prepare(graph))->run(call, watch).ok() && !metNan;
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
  Call seeded = exampleInputs(signature, outcome.compiled.listing.calibratedRanges);
  if (Q8C_TRY(hasAnswer(outcome.reference, seeded, options))) {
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
  const DefaultArithmetic arithmetic;
  const CalibrationArguments& calibration = arguments.calibration;
  Graph reference = Q8C_TRY(openFloatGraph(arguments.model, calibration.poll));
  PipelineOptions options = Q8C_TRY(optionsOf(calibration));
  const std::shared_ptr<const Backend> backend = Q8C_TRY(makeBackend(options.backend));
  Q8C_TRY(checkPaths(arguments, reference, *backend));
  for (const Node* input : reference.inputs()) {
    if (input->uses().empty())
      printWarning(fmt::format("no output depends on the values of input '{}'", input->name()));
  }
  Q8C_TRY(checkAccuracyTarget(reference, arguments));
  Graph graph = reference.clone();
  Q8C_TRY(runAddedPasses(graph, Pass::Stage::Float, options));
  Q8C_TRY(checkOptions(graph, calibration, options));
  Floats digest = isOwnFormat(*backend) ? digestOf(reference, options.evaluator()) : Floats();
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
  compiled.listing.modelDigest = std::move(digest);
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
