#include "compiler/cli/models.h"

#include "compiler/cli/console.h"
#include "compiler/cli/paths.h"
#include "compiler/report_json.h"
#include "runtime/q8p_reader.h"

namespace q8c::cli {
namespace {

ImportOptions optionsOf(const ModelArguments& model) { return {model.outputs, model.shapes}; }

Result<Graph> withWarningsPrinted(Result<Graph> graph) {
  if (graph.ok()) {
    for (const std::string& warning : graph->warnings) printWarning(warning);
  }
  return graph;
}

}  // namespace

Result<Graph> importGraph(const ModelArguments& model) {
  return withWarningsPrinted(importModel(model.path, optionsOf(model)));
}

Result<Graph> openFloatGraph(const ModelArguments& model) {
  if (Q8C_TRY(isProgram(model))) {
    return makeError("{}: is a compiled program; give the .pt2 or JSON model", model.path);
  }
  return withWarningsPrinted(loadFloatGraph(model.path, optionsOf(model)));
}

Result<bool> isProgram(const ModelArguments& model) {
  // The suffix counts too, so that a damaged program is reported as one.
  const bool result = isQ8p(Q8C_TRY(mapFile(model.path)).bytes) || suffixOf(model.path) == ".q8p";
  if (result && (!model.outputs.empty() || !model.shapes.empty())) {
    return makeError("{}: is compiled already; give --outputs and --shape to `q8c compile`",
                     model.path);
  }
  return result;
}

Result<std::shared_ptr<const Program>> openProgram(const ModelArguments& model,
                                                   const KernelOptions& options,
                                                   const std::string& output) {
  Q8C_TRY(checkOutputPath(output, {model.path}));
  if (Q8C_TRY(isProgram(model))) return Program::load(model.path, options);
  const Graph graph = Q8C_TRY(openFloatGraph(model));
  Q8C_TRY(checkOutputPath(output, {graph.weightsFile}));
  return toProgram(graph, options.isa).within(model.path);
}

Result<DataSet> openInput(const DataArguments& input, const Program& program) {
  DataLimits limits = input.limits;
  limits.images = limits.images.orElse(
      Q8C_TRY(imageOptionsFromJson(program.listing().report).within("the program")));
  DataSet data = Q8C_TRY(DataSet::open(input.path, limits));
  if (!data.holdsImages() && !input.limits.images.isEmpty()) {
    printWarning(fmt::format("{}: holds arrays, which are used as they are, without {}", input.path,
                             input.limits.images.asFlags()));
  }
  return data;
}

}  // namespace q8c::cli
