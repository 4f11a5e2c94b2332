#include "importers/cut.h"

#include <llvm/ADT/STLExtras.h>

#include "importers/aten/table.h"
#include "importers/lowering/liveness.h"
#include "support/messages/option_names.h"
#include "support/messages/suggestions.h"

namespace q8c::importer {
namespace {

using Names = std::vector<std::string>;

bool isInside(const SourceNode& node, const std::string& module) {
  return node.call.module == module || node.call.module.starts_with(module + ".");
}

Names tensorsLeaving(const SourceGraph& graph, const std::string& module) {
  llvm::StringSet<> readOutside;
  for (const SourceOutput& output : graph.outputs) {
    for (const llvm::StringRef name : namesIn(output.value)) readOutside.insert(name);
  }
  for (const SourceNode& node : graph.nodes) {
    if (isInside(node, module)) continue;
    for (const llvm::StringRef name : namesIn(node.arguments)) readOutside.insert(name);
  }
  Names leaving;
  for (const SourceNode& node : graph.nodes) {
    const llvm::ArrayRef<Overload> overloads = findOverloads(node.call.op);
    if (!isInside(node, module) || node.marker == Marker::If || node.marker == Marker::Else ||
        node.marker == Marker::Loop || (!overloads.empty() && overloads[0].schema.returnsNumber))
      continue;
    llvm::copy_if(node.results, std::back_inserter(leaving),
                  [&](const std::string& name) { return readOutside.contains(name); });
  }
  return leaving;
}

/// The last marker of a loop or a cond gives its values.
Names resultsOf(const SourceGraph& graph, const SourceNode& whole) {
  if (whole.marker == Marker::None) return whole.results;
  const auto isItsMarker = [&](const SourceNode& part) {
    return part.marker != Marker::None && part.call.name == whole.call.name;
  };
  return std::find_if(graph.nodes.rbegin(), graph.nodes.rend(), isItsMarker)->results;
}

Result<Names> valuesNamed(const SourceGraph& graph, const std::string& name) {
  Names known;
  for (const SourceNode& node : graph.nodes) {
    if (node.partOf) continue;
    if (llvm::is_contained(node.results, name)) return Names{name};
    if (node.call.name == name && !node.results.empty()) return resultsOf(graph, node);
    known.insert(known.end(), {node.call.name, node.call.module});
  }
  if (Names leaving = tensorsLeaving(graph, name); !leaving.empty() && !name.empty())
    return leaving;
  for (const SourceOutput& output : graph.outputs) known.push_back(output.name);
  return optionError("`outputs`: there is no output, node or module '{}'{}", name,
                     suggestNames(name, std::move(known)));
}

/// Copies a value right after the node that makes it, and gives the copy's name.
std::string snapshot(SourceGraph& graph, const std::string& value) {
  std::vector<SourceNode>& nodes = graph.nodes;
  const size_t maker =
      llvm::find_if(
          nodes, [&](const SourceNode& node) { return llvm::is_contained(node.results, value); }) -
      nodes.begin();
  std::string name = value + ".output";
  if (llvm::any_of(nodes,
                   [&](const SourceNode& node) { return llvm::is_contained(node.results, name); }))
    return name;
  for (SourceNode& node : nodes) {
    if (node.partOf > maker) ++*node.partOf;
  }
  SourceNode& copy = *nodes.emplace(nodes.begin() + static_cast<ptrdiff_t>(maker) + 1);
  copy.call = {name, "aten.clone.default", ""};
  copy.arguments = {Argument{value}};
  copy.results = {name};
  copy.partOf = maker;
  return name;
}

/// The model stops at the last node that the outputs need. It keeps the assertions before that,
/// unless they need an unsupported op, which is what a cut is meant to remove.
void dropAssertionsBeyond(SourceGraph& graph) {
  std::vector<std::pair<size_t, SourceNode>> assertions;
  llvm::StringSet<> unavailable;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    SourceNode& node = graph.nodes[index];
    const auto isUnavailable = [&](llvm::StringRef name) { return unavailable.contains(name); };
    const bool canRun =
        (node.irOp || node.marker != Marker::None || !findOverloads(node.call.op).empty()) &&
        llvm::none_of(namesIn(node.arguments), isUnavailable);
    if (!canRun) unavailable.insert(node.results.begin(), node.results.end());
    if (!assertsOfValue(node)) continue;
    if (canRun) assertions.emplace_back(index, node);
    settle(node);
  }
  const std::vector<bool> isLive = Liveness::of(graph).nodes;
  const size_t end = isLive.rend() - std::find(isLive.rbegin(), isLive.rend(), true);
  for (auto& [index, node] : assertions) {
    if (index < end) graph.nodes[index] = std::move(node);
  }
}

}  // namespace

Status cutAt(SourceGraph& graph, const Names& names) {
  std::vector<SourceOutput> outputs;
  for (const std::string& name : names) {
    const auto old = llvm::find_if(graph.outputs,
                                   [&](const SourceOutput& output) { return output.name == name; });
    if (old != graph.outputs.end()) {
      outputs.push_back(*old);
      continue;
    }
    const Names values = Q8C_TRY(valuesNamed(graph, name));
    for (size_t i = 0; i < values.size(); ++i) {
      outputs.push_back({values.size() == 1 ? name : fmt::format("{}.{}", name, i),
                         {snapshot(graph, values[i])}});
    }
  }
  for (const SourceOutput& output : graph.outputs) {
    if (!output.writtenInput.empty() && !llvm::is_contained(names, output.name))
      outputs.push_back(output);
  }
  graph.outputs = std::move(outputs);
  dropAssertionsBeyond(graph);
  return {};
}

}  // namespace q8c::importer
