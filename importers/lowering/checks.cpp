#include "importers/lowering/checks.h"

#include <llvm/ADT/STLExtras.h>

#include "importers/aten/table.h"
#include "support/messages/option_names.h"
#include "support/text.h"

namespace q8c::importer {
namespace {

struct Occurrences {
  size_t count = 0;
  std::vector<std::string> modules;
  llvm::StringSet<> known;
};

std::string describe(Occurrences occurrences) {
  constexpr size_t kMostModules = 4;
  std::vector<std::string>& modules = occurrences.modules;
  std::string others;
  if (modules.size() > kMostModules) {
    others = fmt::format(" and {} more", modules.size() - kMostModules);
    modules.resize(kMostModules);
  }
  return fmt::format("{} {}, in {}{}", occurrences.count, occurrences.count == 1 ? "node" : "nodes",
                     joinWithCommas(modules), others);
}

Status claim(llvm::StringSet<>& taken, const std::string& name, std::string_view noun) {
  if (name.empty() || taken.insert(name).second) return {};
  return makeError("two {} are named '{}'; rename one", noun, name);
}

}  // namespace

Status checkNames(const SourceGraph& graph) {
  llvm::StringSet<> values;
  for (const Port& input : graph.inputs) Q8C_TRY(claim(values, input.name, "values"));
  for (const SourceConstant& constant : graph.constants) {
    Q8C_TRY(claim(values, constant.name, "values"));
  }
  for (const SourceNode& node : graph.nodes) {
    for (const std::string& result : node.results) Q8C_TRY(claim(values, result, "values"));
  }
  llvm::StringSet<> outputs;
  for (const SourceOutput& output : graph.outputs) Q8C_TRY(claim(outputs, output.name, "outputs"));
  return {};
}

Status checkSupported(const SourceGraph& graph, const Liveness& live) {
  std::map<std::string_view, Occurrences> unsupported;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const SourceNode& node = graph.nodes[i];
    if (!live.nodes[i] || node.irOp || node.marker != Marker::None ||
        !findOverloads(node.call.op).empty())
      continue;
    Occurrences& occurrences = unsupported[shortOpName(node.call.op)];
    ++occurrences.count;
    const std::string module = node.call.module.empty() ? "the top module" : node.call.module;
    if (occurrences.known.insert(module).second) occurrences.modules.push_back(module);
  }
  if (unsupported.empty()) return {};
  std::string list;
  for (const auto& [op, occurrences] : unsupported) {
    list += fmt::format("  {}: {}\n", op, describe(occurrences));
  }
  return optionError(
      "the model uses unsupported ops:\n{}Write those modules with other ops, or see whether "
      "run_decompositions() on the exported program replaces them. If they only post-process the "
      "results, cut them off with `outputs`.",
      list);
}

}  // namespace q8c::importer
