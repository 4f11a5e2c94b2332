#include <filesystem>

#include "compiler/cli/calibration.h"
#include "compiler/cli/console.h"
#include "compiler/cli/models.h"
#include "compiler/cli/paths.h"
#include "compiler/cpu_evaluator.h"
#include "compiler/formatting.h"
#include "importers/data/tensor_files.h"
#include "ir/json_writer.h"
#include "ir/text_form.h"
#include "ir/verifier.h"
#include "passes/passes.h"

namespace q8c::cli {
namespace {

constexpr std::string_view kFloatPipeline = "float";
constexpr std::string_view kQuantize = "quantize";

std::vector<TableRow> passRows() {
  std::vector<TableRow> rows;
  for (const Pass& pass : allPasses()) {
    rows.push_back({std::string(pass.name), std::string(pass.summary)});
  }
  rows.push_back({std::string(kFloatPipeline), "All that `compile` runs before it quantizes"});
  rows.push_back({std::string(kQuantize), "Annotate, calibrate on --calib and insert q/dq pairs"});
  return rows;
}

Status runStage(Graph& graph, const std::string& name, const OptArguments& arguments) {
  const CalibrationArguments& calibration = arguments.calibration;
  const std::unique_ptr<Backend> backend = makeBackend(calibration.backend);
  const Target& target = *backend;
  const CpuEvaluator evaluator(calibration.threads);
  if (name == kFloatPipeline) return runPasses(graph, floatPipeline(), {target, evaluator});
  if (name != kQuantize) return runPasses(graph, name, {target, evaluator});
  if (isQuantized(graph)) return makeError("the graph is quantized already");
  const CompileOptions options = Q8C_TRY(optionsFor(graph, calibration));
  Statistics statistics = Q8C_TRY(statisticsFor(graph, arguments.graph, calibration, options));
  Q8C_TRY(quantize(graph, target, evaluator, options.quantization, std::move(statistics)));
  return verify(graph);
}

std::vector<std::string> inputFiles(const Graph& graph, const OptArguments& arguments) {
  std::vector<std::string> files = arguments.calibration.inputFiles();
  files.insert(files.end(), {arguments.graph.path, graph.weightsFile});
  return files;
}

Status writeGraph(const Graph& graph, const OptArguments& arguments) {
  // A plain ".npz" would often be the name of the user's data.
  const auto weights = std::filesystem::path(arguments.output).replace_extension(".weights.npz");
  const JsonGraph json = toJson(graph, weights.filename().string());
  if (!json.external.empty()) {
    Q8C_TRY(checkOutputPath(weights.string(), inputFiles(graph, arguments)));
    std::vector<NamedTensor> arrays;
    arrays.reserve(json.external.size());
    for (const auto& [name, tensor] : json.external) arrays.push_back({name, tensor});
    Q8C_TRY(writeNpz(weights.string(), arrays));
  }
  return writeFile(arguments.output, json.text);
}

}  // namespace

std::vector<std::string> optPassNames() {
  std::vector<std::string> names;
  for (const TableRow& row : passRows()) names.push_back(row[0]);
  return names;
}

std::string optPassTable() { return formatTable(passRows(), 2); }

Status optCommand(const OptArguments& arguments) {
  Graph graph = Q8C_TRY(importGraph(arguments.graph));
  Q8C_TRY(checkOutputFile(arguments.output, ".json", inputFiles(graph, arguments)));
  for (const std::string& name : arguments.passes) {
    Q8C_TRY(runStage(graph, name, arguments).within(arguments.graph.path));
  }
  if (!arguments.output.empty()) return writeGraph(graph, arguments);
  printResult(toText(graph));
  return {};
}

}  // namespace q8c::cli
