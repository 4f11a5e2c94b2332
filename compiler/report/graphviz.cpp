#include "compiler/report/graphviz.h"

#include <llvm/ADT/STLExtras.h>

#include <map>

#include "compiler/report/report.h"
#include "ir/op_traits.h"

namespace q8c {
namespace {

/// The lines of a label, in quotes.
std::string quoted(std::initializer_list<std::string_view> lines) {
  std::string text;
  for (const std::string_view line : lines) {
    text += text.empty() ? "\"" : "\\n";
    for (const char c : line) {
      if (c == '"' || c == '\\') text += '\\';
      // Graphviz reads HTML's entities in labels.
      text += c == '&' ? "&amp;" : std::string(1, static_cast<unsigned char>(c) < ' ' ? ' ' : c);
    }
  }
  return text + '"';
}

std::string_view colourOf(Precision precision) {
  constexpr std::array<std::string_view, 5> kColours{"#e5e7eb", "#ddd6fe", "#a7f3d0", "#bae6fd",
                                                     "#fed7aa"};
  return kColours[static_cast<size_t>(precision)];
}

std::vector<std::string> modulesOf(const Graph& graph, const Node& node) {
  if (node.origins().empty()) return {};
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::StringRef(graph.sourceOps[node.origins().front()].module).split(parts, '.', -1, false);
  return {parts.begin(), parts.end()};
}

std::string attributesOf(const Node& node, Precision precision) {
  const std::string_view kind = node.op()                           ? node.op()->name()
                                : node.kind() == Node::Kind::Input  ? "input"
                                : node.initialValue()               ? "state"
                                : node.kind() == Node::Kind::Output ? "output"
                                                                    : "update";
  const std::string title = node.op() && functionName(node) != kind
                                ? fmt::format("{} {}", kind, functionName(node))
                                : std::string(kind);
  return fmt::format("label={}, fillcolor=\"{}\"{}{}",
                     quoted({node.name(), title, node.type().str()}), colourOf(precision),
                     node.op() ? "" : ", shape=ellipse",
                     node.staysFloat ? ", tooltip=" + quoted({node.floatReason}) : "");
}

}  // namespace

std::string toDot(const Graph& graph) {
  const llvm::DenseMap<const Node*, Precision> precisions = precisionsOfNodes(graph);
  llvm::DenseMap<const Node*, size_t> ids;
  // In this order, a module is followed by those within it.
  std::map<std::vector<std::string>, std::string> byModule{{{}, ""}};
  std::string edges;
  for (const Node& node : graph) {
    if (node.constant()) continue;
    const size_t id = ids.size();
    ids[&node] = id;
    byModule[modulesOf(graph, node)] +=
        fmt::format("n{} [{}];\n", id, attributesOf(node, precisions.lookup(&node)));
    for (const Node* operand : node.operands()) {
      if (!operand->constant()) edges += fmt::format("n{} -> n{};\n", ids.lookup(operand), id);
    }
  }

  std::string text = "digraph model {\nnode [shape=box, style=filled, fontname=\"sans-serif\"];\n";
  std::vector<std::string> open;
  size_t clusters = 0;
  for (const auto& [path, nodes] : byModule) {
    while (open.size() > path.size() || !std::equal(open.begin(), open.end(), path.begin())) {
      text += "}\n";
      open.pop_back();
    }
    while (open.size() < path.size()) {
      open.push_back(path[open.size()]);
      text += fmt::format("subgraph cluster_{} {{\nlabel={};\n", clusters++, quoted({open.back()}));
    }
    text += nodes;
  }
  for (; !open.empty(); open.pop_back()) text += "}\n";
  return text + edges + "}\n";
}

}  // namespace q8c
