#include "q8c/ir/text_form.h"

#include "support/text.h"

namespace q8c {
namespace {

constexpr size_t kListedValues = 8;

std::string text(bool value) { return value ? "true" : "false"; }
std::string text(int64_t value) { return std::to_string(value); }
std::string text(float value) { return fmt::format("{:.6g}", value); }
std::string text(const std::string& value) { return value; }
std::string text(const Size& value) { return value.str(); }

std::string shortenedList(size_t count, const auto& textAt) {
  std::vector<std::string> items;
  items.reserve(kListedValues + 1);
  for (size_t i = 0; i < std::min(count, kListedValues); ++i) items.push_back(textAt(i));
  if (count > kListedValues) items.push_back(fmt::format("... {} more", count - kListedValues));
  return "[" + joinWithCommas(items) + "]";
}

template <class T>
std::string text(const std::vector<T>& values) {
  return shortenedList(values.size(), [&](size_t i) { return text(values[i]); });
}

std::string text(const Tensor& tensor) {
  return withStorageType(tensor.dtype, [&]<class T>(T) {
    using Printed = std::conditional_t<std::is_integral_v<T>, int64_t, float>;
    const std::span<const T> values = tensor.values<T>();
    return shortenedList(values.size(), [&](size_t i) { return text(Printed{values[i]}); });
  });
}

std::string callText(const Node& node) {
  std::vector<std::string> arguments;
  for (const Node* operand : node.operands()) arguments.push_back("%" + operand->name());
  for (const auto& [name, value] : node.op()->nonDefaultAttributes()) {
    arguments.push_back(name + "=" + std::visit([](const auto& v) { return text(v); }, value));
  }
  return fmt::format("{}({})", node.op()->name(), joinWithCommas(arguments));
}

std::string commentText(const Graph& graph, const Node& node) {
  std::vector<std::string> names;
  for (const unsigned origin : node.origins()) names.push_back(graph.sourceOps[origin].name);
  std::string comment;
  if (!names.empty() && names != std::vector{node.name()}) {
    comment += "  # from " + joinWithCommas(names);
  }
  if (node.staysFloat) comment += "  # float: " + node.floatReason;
  return comment;
}

std::string definitionText(const Graph& graph, const Node& node) {
  if (node.op()) return callText(node) + commentText(graph, node);
  if (node.initialValue()) return "state " + text(*node.initialValue());
  return node.constant() ? text(*node.constant()) : "input";
}

}  // namespace

std::string toText(const Graph& graph) {
  std::string dump;
  for (const Symbol& symbol : graph.symbols) {
    dump += fmt::format("size {}: {}, example {}\n", symbol.name,
                        detail::describeRange({symbol.min, symbol.max}), symbol.example);
  }
  for (const SizeCondition& condition : graph.conditions) {
    dump += fmt::format("condition {}\n", condition.text);
  }
  for (const Node& node : graph) {
    if (!node.definesValue()) {
      dump +=
          fmt::format("{}{} = %{}\n", node.kind() == Node::Kind::Output ? "output " : "update %",
                      node.name(), node.operands().back()->name());
    } else {
      dump += fmt::format("%{}: {} = {}\n", node.name(), node.type().str(),
                          definitionText(graph, node));
    }
  }
  return dump;
}

}  // namespace q8c
