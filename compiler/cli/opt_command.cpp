#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "compiler/driver/calibration.h"
#include "compiler/cli/console.h"
#include "compiler/cli/models.h"
#include "compiler/driver/numerics_check.h"
#include "compiler/files/paths.h"
#include "compiler/extension_checks.h"
#include "support/messages/formatting.h"
#include "compiler/files/graph_file.h"
#include "compiler/report/graphviz.h"
#include "compiler/evaluation/latency.h"
#include "passes/passes.h"
#include "q8c/ir/text_form.h"
#include "support/files.h"

namespace q8c::cli {
namespace {

std::vector<TableRow> passRows(const Extensions& extensions) {
  std::vector<TableRow> rows;
  for (const llvm::ArrayRef<Pass> passes : {allPasses(), llvm::ArrayRef(extensions.passes)}) {
    for (const Pass& pass : passes) rows.push_back({pass.name, pass.summary});
  }
  rows.push_back({std::string(kFloatPipelineName), "All that `compile` runs before it quantizes"});
  rows.push_back(
      {std::string(kQuantizeName), "Annotate, calibrate on --calib and insert q/dq pairs"});
  return rows;
}

Pass quantizePass(const OptArguments& arguments, const PipelineOptions& options) {
  const auto run = [&](Graph& graph, const PassContext& context) -> Status {
    if (isQuantized(graph)) return makeError("the graph is quantized already");
    Q8C_TRY(checkOptions(graph, arguments.calibration, options));
    Statistics statistics =
        Q8C_TRY(statisticsFor(graph, arguments.graph, arguments.calibration, options));
    Q8C_TRY(quantize(graph, context.target, context.evaluator, options.quantization,
                     std::move(statistics)));
    return {};
  };
  // Rounding is its purpose, so it fails only if the error outweighs the outputs.
  return {.name = std::string(kQuantizeName), .summary = "", .run = run, .leastSqnrDb = 0};
}

Result<std::vector<Pass>> passesOf(const OptArguments& arguments, const PipelineOptions& options) {
  std::vector<Pass> passes;
  for (const std::string& name : arguments.passes) {
    if (name == kQuantizeName) {
      passes.push_back(quantizePass(arguments, options));
    } else if (name == kFloatPipelineName) {
      for (const std::string& own : floatPipeline()) passes.push_back(*Q8C_TRY(findPass(own)));
      for (const Pass& added : options.passes) {
        if (added.stage == Pass::Stage::Float)
          passes.insert(passes.end(), {added, *Q8C_TRY(findPass("remove-dead-code"))});
      }
    } else {
      passes.push_back(*Q8C_TRY(findPass(name, options.passes)));
    }
  }
  return passes;
}

size_t opCountOf(const Graph& graph) {
  return std::count_if(graph.begin(), graph.end(), [](const Node& node) { return node.op(); });
}

Status runAll(Graph& graph, const OptArguments& arguments) {
  const PipelineOptions options = Q8C_TRY(optionsOf(arguments.calibration));
  const std::shared_ptr<const Backend> target = Q8C_TRY(makeBackend(options.backend));
  const CpuEvaluator evaluator = options.evaluator();
  const CalibrationArguments& calibration = arguments.calibration;
  const bool hasIdleFlags = (calibration.hasData() && !arguments.verifiesNumerics) ||
                            asksForQuantizing(calibration, options);
  if (hasIdleFlags && !llvm::is_contained(arguments.passes, kQuantizeName))
    printWarning("data, statistics and recipes have no effect without the pass `quantize`");
  std::optional<NumericsCheck> numerics;
  if (arguments.verifiesNumerics)
    numerics.emplace(Q8C_TRY(NumericsCheck::start(graph, arguments.calibration, evaluator)));
  if (arguments.printsAfterAll) printResult("# As imported\n" + toText(graph));

  std::vector<TableRow> rows{{"Pass", "Ops after", "ms", numerics ? "SQNR" : ""}};
  for (const Pass& pass : Q8C_TRY(passesOf(arguments, options))) {
    const Stopwatch stopwatch;
    const Status status = runPass(graph, pass, {*target, evaluator});
    TableRow& row = rows.emplace_back(TableRow{pass.name, std::to_string(opCountOf(graph)),
                                               fmt::format("{:.2f}", stopwatch.milliseconds())});
    if (arguments.printsAfterAll)
      printResult(fmt::format("\n# After {}\n{}", pass.name, toText(graph)));
    if (!status.ok()) return status.error();
    if (!numerics) continue;
    const double sqnrDb =
        Q8C_TRY(numerics->compare(graph, pass.leastSqnrDb)
                    .within(fmt::format("pass '{}' changed the results", pass.name)));
    row.push_back(std::isinf(sqnrDb) ? "identical" : fmt::format("{:.1f} dB", sqnrDb));
  }
  if (arguments.timesPasses || numerics) printNote(formatTable(rows));
  return {};
}

}  // namespace

std::vector<std::string> optPassNames(const Extensions& extensions) {
  std::vector<std::string> names;
  for (const TableRow& row : passRows(extensions)) names.push_back(row[0]);
  return names;
}

std::string optPassTable(const Extensions& extensions) {
  return formatTable(passRows(extensions), 2);
}

Status optCommand(const OptArguments& arguments) {
  if (arguments.listsPasses) {
    printResult(optPassTable(arguments.calibration.extensions));
    return {};
  }
  Graph graph = Q8C_TRY(importGraph(arguments.graph));
  std::vector<std::string> inputs = arguments.calibration.inputFiles();
  inputs.insert(inputs.end(), {arguments.graph.path, graph.weightsFile});
  const bool draws = suffixOf(arguments.output) == ".dot" || suffixOf(arguments.output) == ".gv";
  Q8C_TRY(checkOutputFile(arguments.output, draws ? ".dot" : ".json", inputs));
  Q8C_TRY(runAll(graph, arguments).within(arguments.graph.path));
  if (draws) return writeFile(arguments.output, toDot(graph));
  if (!arguments.output.empty()) {
    return writeGraph(graph, arguments.output,
                      [&](const std::string& weights) { return checkOutputPath(weights, inputs); });
  }
  if (!arguments.printsAfterAll) printResult(toText(graph));
  return {};
}

}  // namespace q8c::cli
