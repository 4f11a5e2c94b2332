#include "compiler/cli/models.h"

#include "compiler/cli/console.h"
#include "runtime/format/q8p_reader.h"

namespace q8c::cli {
namespace {

ImportOptions optionsOf(const ModelArguments& model) {
  return {model.outputs, model.shapes, model.axesAboveOne};
}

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

Result<Graph> openFloatGraph(const ModelArguments& model, const Poll& poll) {
  if (Q8C_TRY(isProgram(model))) {
    return makeError("{}: is a compiled program; give the .pt2 or JSON model", model.path);
  }
  return withWarningsPrinted(loadFloatGraph(model.path, optionsOf(model), poll));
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

}  // namespace q8c::cli
