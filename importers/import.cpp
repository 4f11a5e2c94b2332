#include "q8c/importers/import.h"

#include <llvm/ADT/STLExtras.h>

#include <filesystem>

#include "importers/cut.h"
#include "importers/json_graph.h"
#include "importers/lowering/dynamic_quantization.h"
#include "importers/lowering/lowering.h"
#include "importers/pt2/reader.h"
#include "ir/bind_sizes.h"
#include "ir/suggestions.h"
#include "q8c/ir/verifier.h"

namespace q8c {
namespace {

using importer::SourceGraph;

Result<SourceGraph> readSource(const std::string& path, const SharedBytes& file) {
  if (file.bytes.starts_with("PK")) return importer::readPt2(file);
  const size_t start = file.bytes.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if ((start != std::string_view::npos && file.bytes[start] == '{') || suffixOf(path) == ".json") {
    return importer::readJsonGraph(file.bytes, std::filesystem::path(path).parent_path().string());
  }
  return makeError(
      "this is neither a .pt2 archive nor a JSON graph; save the model with "
      "torch.export.save(torch.export.export(model.eval(), example_inputs), \"model.pt2\")");
}

Result<Graph> withFixedShapes(const Graph& graph, const ImportOptions& options) {
  Signature fixed;
  fixed.conditions = graph.conditions;
  std::vector<TensorView> given;
  for (const auto& [name, sizes] : options.shapes) {
    const Node* input = graph.find(name);
    if (!llvm::is_contained(graph.inputs(), input)) {
      std::vector<std::string> names;
      for (const Node* other : graph.inputs()) names.push_back(other->name());
      return makeError("there is no input '{}'{}", name, suggestNames(name, names));
    }
    Q8C_TRY(TensorType{input->dtype(), {sizes.begin(), sizes.end()}}.check());
    fixed.inputs.push_back({name, input->type()});
    given.push_back({input->dtype(), Dims(sizes)});
  }
  Graph bound = Q8C_TRY(bindSizes(graph, Q8C_TRY(fixed.bind(given))));
  for (const SizeCondition& condition : bound.conditions) {
    if (condition.margin.example() >= 0) continue;
    return makeError(
        "the condition {} ties these sizes to those of another input; fix its shape too",
        condition.text);
  }
  return bound;
}

Result<Graph> importFile(const std::string& path, const SharedBytes& file,
                         const ImportOptions& options) {
  SourceGraph source = Q8C_TRY(readSource(path, file));
  importer::recognizeDynamicQuantization(source);
  if (!options.outputs.empty()) Q8C_TRY(importer::cutAt(source, options.outputs));
  Graph graph = Q8C_TRY(importer::lower(source));
  if (!options.shapes.empty()) graph = Q8C_TRY(withFixedShapes(graph, options).within("--shape"));
  Q8C_TRY(verify(graph));
  return graph;
}

}  // namespace

Result<Graph> importModel(const std::string& path, const ImportOptions& options) {
  const SharedBytes file = Q8C_TRY(mapFile(path));
  try {
    return importFile(path, file, options).within(path);
  } catch (const std::bad_alloc&) {
    // A few bytes can describe a huge tensor, as an expanded weight does.
    return makeError("{}: its tensors do not fit in memory", path);
  }
}

}  // namespace q8c
