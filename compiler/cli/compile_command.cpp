#include "compiler/cli/accuracy_target.h"
#include "compiler/cli/calibration.h"
#include "compiler/cli/console.h"
#include "compiler/cli/models.h"
#include "compiler/cli/paths.h"
#include "compiler/cpu_evaluator.h"
#include "compiler/formatting.h"
#include "compiler/latency.h"
#include "compiler/output_error.h"
#include "compiler/report_json.h"
#include "compiler/report_text.h"
#include "importers/data/data_set.h"
#include "runtime/files.h"

namespace q8c::cli {
namespace {

/// Enough for a steady figure without doubling the time that calibration took.
constexpr size_t kComparedCalls = 16;
/// Below this, the int8 outputs are a tenth noise.
constexpr double kWorryingSqnrDb = 10;

Status checkPaths(const CompileArguments& arguments, const Graph& graph) {
  std::vector<std::string> taken = arguments.calibration.inputFiles();
  taken.insert(taken.end(), {arguments.model.path, graph.weightsFile, arguments.accuracy.validation,
                             arguments.accuracy.labels, arguments.calibration.savedStatistics});
  Q8C_TRY(checkOutputFile(arguments.output, makeBackend(arguments.calibration.backend)->suffix(),
                          taken));
  taken.push_back(arguments.output);
  Q8C_TRY(checkOutputFile(arguments.report, ".json", taken));
  taken.push_back(arguments.report);
  return checkOutputFile(foundRecipePath(arguments), ".json", taken);
}

size_t weightBytes(const Graph& graph) {
  size_t bytes = 0;
  for (const Node& node : graph) bytes += node.constant() ? node.constant()->bytes() : 0;
  return bytes;
}

struct Comparison {
  std::vector<OutputError> outputs;
  /// How the error was measured, or why it was not.
  std::string method;
  /// Random input says little of a program that was calibrated for other data.
  bool isOnRealData = false;
  /// How an accuracy target was met, if there was one.
  std::string target{};
};

bool isOwnProgram(const Compiled& compiled) { return compiled.backend->suffix() == ".q8p"; }

/// Runs the written file, or for another runtime the same quantized graph, beside the float graph:
/// on the first calibration calls, or on seeded data.
Result<Comparison> compareWithFloat(const Graph& graph, const Compiled& compiled,
                                    const CompileArguments& arguments) {
  const CalibrationArguments& calibration = arguments.calibration;
  if (calibration.backend.fp16)
    return Comparison{{}, "not measured, as q8c cannot simulate half precision"};
  Session reference(Q8C_TRY(toProgram(graph)), calibration.threads);
  Session program(Q8C_TRY(asFloatProgram(Q8C_TRY(isOwnProgram(compiled)
                                                     ? loadWithNotice(arguments.output)
                                                     : Program::create(compiled.listing, {})))),
                  calibration.threads);
  Comparison comparison{std::vector<OutputError>(graph.outputs().size()),
                        isOwnProgram(compiled) ? "" : "simulated by q8c's executor, "};
  comparison.method += "against the model as given, on ";
  size_t calls = 0;
  const auto compare = [&](const Call& call, double /*done*/) -> Status {
    if (calls == kComparedCalls) return {};
    const Call expected = Q8C_TRY(runAndCopy(reference, call));
    const Call actual = Q8C_TRY(runAndCopy(program, call));
    for (size_t i = 0; i < expected.size(); ++i) comparison.outputs[i].add(expected[i], actual[i]);
    ++calls;
    return {};
  };
  if (calibration.data.path.empty()) {
    const Call seeded = exampleInputs(graph.signature());
    if (compare(seeded, 1).ok()) {
      comparison.method += "seeded random input";
    } else if (runAndCopy(reference, seeded).ok()) {
      Q8C_TRY(runAndCopy(program, seeded));
    } else {
      comparison = {{}, "not measured, as the model rejects random input; pass --calib"};
    }
    return comparison;
  }
  DataLimits limits = calibration.data.limits;
  limits.maxFiles = kComparedCalls;
  const DataSet data = Q8C_TRY(DataSet::open(calibration.data.path, limits));
  Q8C_TRY(data.forEachCall(graph.signature(), compare));
  comparison.isOnRealData = true;
  comparison.method += counted(calls, "calibration call");
  return comparison;
}

/// The command that gives the reasons.
std::string explainCommandFor(const Compiled& compiled, const CompileArguments& arguments) {
  if (isOwnProgram(compiled)) return fmt::format("`q8c explain {}`", arguments.output);
  return "--report, or `q8c explain` with these flags,";
}

void printSummary(const Graph& graph, const Compiled& compiled, size_t fileBytes,
                  const Comparison& comparison, const CompileArguments& arguments) {
  const Report& report = compiled.report;
  const size_t floatNodes =
      std::count_if(report.nodes.begin(), report.nodes.end(),
                    [](const auto& entry) { return entry.precision == Precision::Float; });
  std::vector<TableRow> rows{
      {"work", describeMacs(report)},
      {"in float", floatNodes == 0 ? "nothing"
                                   : fmt::format("{} of {}; {} says why", floatNodes,
                                                 counted(report.nodes.size(), "node"),
                                                 explainCommandFor(compiled, arguments))},
      {"size", fmt::format("{} of weights before, {} as a program",
                           withPrefix(static_cast<double>(weightBytes(graph)), "B"),
                           withPrefix(static_cast<double>(fileBytes), "B"))}};
  if (!compiled.partitioning.declined.empty())
    rows.push_back({"delegated", describeDelegation(report)});
  rows.push_back({"error", comparison.method});
  for (size_t i = 0; i < comparison.outputs.size(); ++i) {
    const std::string& name = graph.outputs()[i]->name();
    rows.push_back({"", name + ": " + comparison.outputs[i].describe()});
    if (comparison.isOnRealData && comparison.outputs[i].sqnrDb() < kWorryingSqnrDb) {
      printWarning(
          fmt::format("output '{}' is far from the float model's; check the calibration data, then "
                      "see `q8c eval` for the cause, or give --min-sqnr",
                      name));
    }
  }
  if (!comparison.target.empty()) rows.push_back({"target", comparison.target});
  printResult(fmt::format("Wrote {}\n{}", arguments.output, formatTable(rows, 2)));
}

}  // namespace

Status compileCommand(const CompileArguments& arguments) {
  const Graph graph = Q8C_TRY(openFloatGraph(arguments.model));
  Q8C_TRY(checkPaths(arguments, graph));
  for (const Node* input : graph.inputs()) {
    if (input->uses().empty()) {
      printWarning(fmt::format("no output depends on the values of input '{}'", input->name()));
    }
  }
  const CalibrationArguments& calibration = arguments.calibration;
  Q8C_TRY(checkAccuracyTarget(graph, arguments));
  CompileOptions options = Q8C_TRY(optionsFor(graph, calibration));
  const Statistics statistics =
      Q8C_TRY(statisticsFor(graph, arguments.model, calibration, options));
  const std::string outcome =
      arguments.accuracy.hasTarget()
          ? Q8C_TRY(meetAccuracyTarget(graph, arguments, statistics, options))
          : "";
  Compiled compiled = Q8C_TRY(compile(graph.clone(), options, statistics));
  for (size_t i = graph.warnings.size(); i < compiled.graph.warnings.size(); ++i)
    printWarning(compiled.graph.warnings[i]);
  compiled.listing.report =
      withImageOptions(compiled.listing.report, calibration.data.limits.images);
  if (!arguments.report.empty()) Q8C_TRY(writeFile(arguments.report, compiled.listing.report));
  Q8C_TRY(requireInt8(compiled.report, arguments.requireInt8));
  const size_t fileBytes = Q8C_TRY(compiled.write(arguments.output));
  Comparison comparison = Q8C_TRY(compareWithFloat(graph, compiled, arguments));
  comparison.target = outcome;
  printSummary(graph, compiled, fileBytes, comparison, arguments);
  return {};
}

}  // namespace q8c::cli
