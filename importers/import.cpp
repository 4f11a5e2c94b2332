#include "q8c/importers/import.h"

#include <llvm/ADT/STLExtras.h>

#include <filesystem>

#include "importers/cut.h"
#include "importers/data/formats/text_file.h"
#include "importers/file_kinds.h"
#include "importers/json/json_graph.h"
#include "importers/lowering/dynamic_quantization.h"
#include "importers/lowering/lowering.h"
#include "importers/lowering/shared_states.h"
#include "importers/pt2/reader.h"
#include "ir/bind_sizes.h"
#include "q8c/ir/verifier.h"
#include "support/default_arithmetic.h"
#include "support/limits.h"
#include "support/messages/option_names.h"
#include "support/messages/suggestions.h"

namespace q8c {
namespace {

using importer::SourceGraph;

Result<std::vector<SourceGraph>> readSources(const std::string& path, const SharedBytes& file,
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
    return std::vector{Q8C_TRY(
        importer::readJsonGraph(text.bytes, std::filesystem::path(path).parent_path().string()))};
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

Result<Graph> lowerProgram(SourceGraph& source, const ImportOptions& options) {
  if (!options.outputs.empty()) Q8C_TRY(importer::cutAt(source, options.outputs));
  Graph graph = Q8C_TRY(importer::lower(source));
  if (!options.shapes.empty())
    graph = Q8C_TRY(withFixedShapes(graph, options).within(spellOption("shape")));
  Q8C_TRY(verify(graph));
  return graph;
}

/// Leaves out the shapes of inputs that only the other programs have.
ImportOptions optionsFor(const SourceGraph& source, std::span<const SourceGraph> all,
                         ImportOptions options) {
  std::erase_if(options.shapes, [&](const auto& shape) {
    const auto hasInput = [&](const SourceGraph& graph) {
      return std::ranges::count(graph.inputs, shape.first, &Port::name) > 0;
    };
    return !hasInput(source) && llvm::any_of(all, hasInput);
  });
  return options;
}

Result<Module> importFile(const std::string& path, const SharedBytes& file,
                          const ImportOptions& options, bool wantsOne) {
  std::vector<SourceGraph> sources = Q8C_TRY(readSources(path, file, options));
  std::vector<std::string> names;
  for (SourceGraph& source : sources) {
    importer::recognizeDynamicQuantization(source);
    names.push_back(source.name);
  }
  Q8C_TRY(importer::findSharedStates(sources));
  std::span<SourceGraph> chosen = sources;
  if (wantsOne || !options.method.empty() || !options.outputs.empty())
    chosen = chosen.subspan(Q8C_TRY(chooseMethod(names, options.method)), 1);
  Module module;
  for (SourceGraph& source : chosen) {
    Graph graph = Q8C_TRY(withinMethod(lowerProgram(source, optionsFor(source, chosen, options)),
                                       source.name, sources.size()));
    module.functions.push_back({source.name, std::move(graph)});
  }
  if (chosen.size() > 1) module.shareConstants();
  return module;
}

Result<Module> importFile(const std::string& path, const ImportOptions& options, bool wantsOne) {
  const DefaultArithmetic arithmetic;
  const SharedBytes file = Q8C_TRY(mapFile(path));
  return withinLimits([&] { return importFile(path, file, options, wantsOne); }).within(path);
}

}  // namespace

Result<Module> importModule(const std::string& path, const ImportOptions& options) {
  return importFile(path, options, false);
}

Result<Graph> importModel(const std::string& path, const ImportOptions& options) {
  return std::move(Q8C_TRY(importFile(path, options, true)).functions[0].graph);
}

}  // namespace q8c
