#include <cmath>

#include "compiler/cli/commands.h"
#include "compiler/cli/console.h"
#include "compiler/driver/job.h"
#include "compiler/extension_checks.h"
#include "compiler/files/graph_file.h"
#include "compiler/files/paths.h"
#include "compiler/report/graphviz.h"
#include "passes/passes.h"
#include "q8c/compiler/compile.h"
#include "q8c/ir/text_form.h"
#include "support/files.h"
#include "support/messages/formatting.h"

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

size_t opCountOf(const Graph& graph) {
  return std::count_if(graph.begin(), graph.end(), [](const Node& node) { return node.op(); });
}

Status runAll(Graph& graph, const OptArguments& arguments) {
  if (arguments.printsAfterAll) printResult("# As imported\n" + toText(graph));
  std::vector<TableRow> rows{{"Pass", "Ops after", "ms", arguments.verifiesNumerics ? "SQNR" : ""}};
  PassOptions more{arguments.calibration};
  // The graph is the chosen method by now.
  for (Data& data : more.calibration) {
    if (data.method == arguments.options.method) data.method.clear();
  }
  more.afterPass = [&](const PassRecord& record) {
    rows.push_back({record.pass.name, std::to_string(opCountOf(record.graph)),
                    fmt::format("{:.2f}", record.milliseconds)});
    if (arguments.printsAfterAll)
      printResult(fmt::format("\n# After {}\n{}", record.pass.name, toText(record.graph)));
  };
  if (arguments.verifiesNumerics) {
    more.verified = [&](double sqnrDb) {
      rows.back().push_back(std::isinf(sqnrDb) ? "identical" : fmt::format("{:.1f} dB", sqnrDb));
    };
  }
  Q8C_TRY(applyPasses(graph, arguments.passes, onConsole(arguments.options), more));
  if (arguments.timesPasses || arguments.verifiesNumerics) printNote(formatTable(rows));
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
    printResult(optPassTable(arguments.ofPlugins));
    return {};
  }
  const CompileOptions& options = arguments.options;
  Graph graph =
      Q8C_TRY(importModel(arguments.model, {options.outputs, options.shape, {}, options.method}));
  for (const std::string& warning : graph.warnings) printWarning(warning);
  std::vector<std::string> inputs = inputFilesOf(options, arguments.calibration);
  inputs.insert(inputs.end(), {arguments.model, graph.weightsFile});
  Q8C_TRY(checkOutputPath(options.saveStatistics, inputs));
  const bool draws = suffixOf(arguments.output) == ".dot" || suffixOf(arguments.output) == ".gv";
  Q8C_TRY(checkOutputFile(arguments.output, draws ? ".dot" : ".json", inputs));
  Q8C_TRY(runAll(graph, arguments).within(arguments.model));
  if (draws) return writeFile(arguments.output, toDot(graph));
  if (!arguments.output.empty()) {
    return writeGraph(graph, arguments.output,
                      [&](const std::string& weights) { return checkOutputPath(weights, inputs); });
  }
  if (!arguments.printsAfterAll) printResult(toText(graph));
  return {};
}

}  // namespace q8c::cli
