#include "q8c/importers/import.h"

#include <llvm/ADT/STLExtras.h>

#include <filesystem>

#include "importers/cut.h"
#include "importers/data/formats/text_file.h"
#include "importers/file_kinds.h"
#include "importers/json/json_graph.h"
#include "importers/lowering/dynamic_quantization.h"
#include "importers/lowering/lowering.h"
#include "importers/pt2/reader.h"
#include "ir/bind_sizes.h"
#include "support/messages/suggestions.h"
#include "q8c/ir/verifier.h"
#include "support/default_arithmetic.h"
#include "support/limits.h"

namespace q8c {
namespace {

using importer::SourceGraph;

Result<SourceGraph> readSource(const std::string& path, const SharedBytes& file,
                               const ImportOptions& options) {
  if (file.bytes.starts_with("version https://git-lfs"))
    return makeError("is only Git LFS's pointer to a file; fetch that with `git lfs pull`");
  if (file.bytes.starts_with("PK")) return importer::readPt2(file, options);
  const SharedBytes text = Q8C_TRY(asUtf8(file));
  const size_t start = text.bytes.find_first_not_of(" \t\r\n");
  const bool isObject = start != std::string_view::npos && text.bytes[start] == '{';
  const std::optional<std::string> kind =
      isObject ? std::nullopt : importer::kindOfFile(file.bytes);
  if (isObject || (!kind && suffixOf(path) == ".json"))
    return importer::readJsonGraph(text.bytes, std::filesystem::path(path).parent_path().string());
  return importer::notAModel(kind.value_or("neither a .pt2 archive nor a JSON graph"));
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
  SourceGraph source = Q8C_TRY(readSource(path, file, options));
  importer::recognizeDynamicQuantization(source);
  if (!options.outputs.empty()) Q8C_TRY(importer::cutAt(source, options.outputs));
  Graph graph = Q8C_TRY(importer::lower(source));
  if (!options.shapes.empty()) graph = Q8C_TRY(withFixedShapes(graph, options).within("--shape"));
  Q8C_TRY(verify(graph));
  return graph;
}

}  // namespace

Result<Graph> importModel(const std::string& path, const ImportOptions& options) {
  const DefaultArithmetic arithmetic;
  const SharedBytes file = Q8C_TRY(mapFile(path));
  return withinLimits([&] { return importFile(path, file, options); }).within(path);
}

}  // namespace q8c
