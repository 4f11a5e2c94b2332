// How a BodyReader inlines the graphs that higher-order ops hold.

#include "importers/pt2/body.h"
#include "support/limits.h"

namespace q8c::importer {
namespace {

/// The entries of an argument that is a list. Anything else marks the document as damaged.
Argument::List listAt(const SourceNode& node, const Json& inputs, size_t index) {
  const auto* list =
      index < node.arguments.size() ? node.arguments[index].as<Argument::List>() : nullptr;
  if (list) return *list;
  inputs.reject(fmt::format("expected a list as argument {}", index));
  return {};
}

Argument::List joined(Argument::List first, const Argument::List& second) {
  llvm::append_range(first, second);
  return first;
}

}  // namespace

Argument::List BodyReader::inlineGraph(const Json& choice, const Argument::List& operands,
                                       const std::string& prefix, bool isBody) {
  const Json graph = choice["arg"]["as_graph"]["graph"];
  BodyReader inner(graph_, guards_, ranges_);
  inner.prefix_ = prefix;
  inner.isBody_ = isBody;
  inner.depth_ = depth_ + 1;
  std::vector<std::string> parameters;
  for (const Json& input : graph["inputs"].items())
    appendResults(inner.readArgument(input), parameters);
  if (parameters.size() != operands.size())
    choice.reject("the operands do not match the subgraph's inputs");
  for (const auto& [parameter, operand] : llvm::zip(parameters, operands))
    inner.bind(parameter, {operand.value});
  inner.read(graph);
  Argument::List results;
  for (const Json& output : graph["outputs"].items()) results.push_back(inner.readArgument(output));
  return results;
}

/// Neither gradients nor a lower precision concern a program.
void BodyReader::inlineWrapper(SourceNode node, const Json& inputs, size_t graphAt) {
  Argument::List operands = std::exchange(node.arguments, {});
  operands.erase(operands.begin(),
                 operands.begin() + std::min<ptrdiff_t>(std::ssize(operands),
                                                        static_cast<ptrdiff_t>(graphAt) + 1));
  const std::vector<std::string> names = std::exchange(node.results, {});
  graph_.nodes.push_back(node);
  const Argument::List results =
      inlineGraph(inputs.at(graphAt), operands, node.call.name + ".", isBody_);
  for (const auto& [name, result] : llvm::zip(names, results)) bind(name, result);
}

void BodyReader::addMarker(const SourceNode& node, Marker marker, std::optional<size_t> first,
                           Argument::List arguments, std::vector<std::string> results) {
  graph_.nodes.push_back(
      {node.call, std::move(arguments), std::move(results), {}, {}, {}, first, marker});
}

void BodyReader::readCond(const SourceNode& node, const Json& inputs) {
  const Argument::List operands = listAt(node, inputs, 3);
  if (node.arguments.size() != 4)
    return inputs.reject("expected a predicate, two graphs and a list of operands");
  const std::string taken[] = {node.call.name + ".true", node.call.name + ".false"};
  const size_t first = graph_.nodes.size();
  addMarker(node, Marker::If, {}, {node.arguments[0]}, {taken[0]});
  const Argument ifTrue{inlineGraph(inputs.at(1), operands, taken[0] + ".", true)};
  addMarker(node, Marker::Else, first, {{taken[0]}, ifTrue}, {taken[1]});
  const Argument ifFalse{inlineGraph(inputs.at(2), operands, taken[1] + ".", true)};
  addMarker(node, Marker::EndIf, first, {{taken[1]}, ifFalse}, node.results);
}

Argument::List BodyReader::openLoop(const SourceNode& node, Argument holds,
                                    const Argument::List& firsts, const Argument::List& scanned) {
  std::vector<std::string> results{node.call.name + ".body"};
  Argument::List seen;
  while (seen.size() < firsts.size() + scanned.size())
    seen.push_back(
        {results.emplace_back(fmt::format("{}.operand_{}", node.call.name, seen.size()))});
  addMarker(node, Marker::Loop, {}, {std::move(holds), {firsts}, {scanned}}, std::move(results));
  return seen;
}

/// The condition is computed before the loop, and again at the end of each iteration.
void BodyReader::readWhileLoop(const SourceNode& node, const Json& inputs) {
  const Argument::List firsts = listAt(node, inputs, 2);
  const Argument::List others = listAt(node, inputs, 3);
  const std::string& name = node.call.name;
  const auto condition = [&](const Argument::List& carried, const std::string& prefix,
                             bool isBody) {
    const Argument::List holds = inlineGraph(inputs.at(0), joined(carried, others), prefix, isBody);
    if (holds.size() == 1) return holds[0];
    inputs.reject("expected a condition with one result");
    return Argument();
  };
  // Each of these doubles the loops within it.
  if (depth_ > kMaxNesting) return inputs.reject("its loops are nested too deeply");
  Argument holds = condition(firsts, name + ".first.", isBody_);
  const size_t first = graph_.nodes.size();
  const Argument::List carries = openLoop(node, std::move(holds), firsts, {});
  const Argument::List nexts =
      inlineGraph(inputs.at(1), joined(carries, others), name + ".body.", true);
  addMarker(
      node, Marker::EndLoop, first,
      {{name + ".body"}, condition(nexts, name + ".again.", true), {nexts}, {Argument::List()}},
      node.results);
}

void BodyReader::readScan(const SourceNode& node, const Json& inputs, bool carries) {
  const Argument::List firsts = carries ? listAt(node, inputs, 1) : Argument::List();
  const Argument::List scanned = listAt(node, inputs, carries ? 2 : 1);
  const Argument::List others = listAt(node, inputs, carries ? 3 : 2);
  const size_t first = graph_.nodes.size();
  const Argument::List seen = openLoop(node, {}, firsts, scanned);
  const Argument::List results =
      inlineGraph(inputs.at(0), joined(seen, others), node.call.name + ".body.", true);
  const auto stacked = results.begin() + std::min(std::ssize(firsts), std::ssize(results));
  addMarker(node, Marker::EndLoop, first,
            {{node.call.name + ".body"},
             {},
             {Argument::List(results.begin(), stacked)},
             {Argument::List(stacked, results.end())}},
            node.results);
}

}  // namespace q8c::importer
