#pragma once

#include "q8c/importers/import.h"
#include "support/text.h"
#include "tests/support/testing.h"

namespace q8c::testing {

/// Imports the contents of a file.
inline Result<Graph> importText(std::string_view contents) {
  TempFolder folder;
  return importModel(folder.write("model", contents));
}

inline const Node& nodeNamed(const Graph& graph, std::string_view name) {
  const Node* node = graph.find(name);
  if (!node) FAIL("there is no node " << name);
  return *node;
}

/// The expression that computes a value, as in "clamp(matmul(x, w))".
inline std::string expressionOf(const Node& node) {
  if (!node.op()) return node.name();
  std::vector<std::string> operands;
  for (const Node* operand : node.operands()) operands.push_back(expressionOf(*operand));
  std::string head(node.op()->name());
  if (const auto* unary = node.as<UnaryOp>()) head = nameOf(unary->fn);
  if (const auto* binary = node.as<BinaryOp>()) head = nameOf(binary->fn);
  return head + "(" + joinWithCommas(operands) + ")";
}

inline std::string outputExpression(const Graph& graph, size_t index = 0) {
  return expressionOf(*graph.outputs()[index]->operand(0));
}

}  // namespace q8c::testing
