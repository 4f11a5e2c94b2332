#include "ir/json_writer.h"

#include <cmath>

#include "support/json/writer.h"

namespace q8c {
namespace {

constexpr int64_t kMaxInlineElements = 256;

std::string encode(bool value) { return value ? "true" : "false"; }
std::string encode(int64_t value) { return std::to_string(value); }
std::string encode(const std::string& value) { return json::quoted(value); }

std::string encode(float value) {
  if (std::isnan(value)) return json::quoted("nan");
  if (std::isinf(value)) return json::quoted(value > 0 ? "inf" : "-inf");
  if (value == 0 && std::signbit(value)) return "-0.0";
  // Readers round twice, to double and then to float, which spoils a few shortest forms.
  std::string shortest = fmt::format("{}", value);
  if (static_cast<float>(std::strtod(shortest.c_str(), nullptr)) == value) return shortest;
  return fmt::format("{}", static_cast<double>(value));
}

std::string encode(const Size& size) { return json::size(size); }

template <class T>
std::string encode(const std::vector<T>& values) {
  std::vector<std::string> items;
  items.reserve(values.size());
  for (const T& value : values) items.push_back(encode(value));
  return json::array(items);
}

std::string encode(const Tensor& tensor) {
  return withStorageType(tensor.dtype, [&]<class T>(T) {
    const std::span<const T> values = tensor.values<T>();
    return encode(
        std::conditional_t<std::is_integral_v<T>, Ints, Floats>(values.begin(), values.end()));
  });
}

std::string encodeSourceOps(const std::vector<SourceOp>& sourceOps) {
  std::vector<std::string> entries;
  entries.reserve(sourceOps.size());
  for (const SourceOp& source : sourceOps) {
    std::vector<json::Member> members{{"name", encode(source.name)},
                                      {"op", encode(source.op)},
                                      {"module", encode(source.module)}};
    if (!source.moduleTypes.empty())
      members.push_back({"module_types", encode(source.moduleTypes)});
    entries.push_back(json::object(members));
  }
  return json::arrayOfLines(entries);
}

std::string encodeConditions(const std::vector<SizeCondition>& conditions) {
  std::vector<std::string> entries;
  entries.reserve(conditions.size());
  for (const auto& [margin, text] : conditions) {
    entries.push_back(json::object({{"margin", encode(margin)}, {"text", encode(text)}}));
  }
  return json::arrayOfLines(entries);
}

std::string encodeValue(const Node& node, const Tensor* data) {
  std::vector<json::Member> members{{"name", encode(node.name())},
                                    {"dtype", encode(nameOf(node.dtype()))},
                                    {"shape", encode(node.shape())}};
  if (data) members.push_back({"data", encode(*data)});
  for (const Use& use : node.uses()) {
    if (use.user->kind() == Node::Kind::Update && use.index == 0) {
      members.push_back({"update", encode(use.user->operand(1)->name())});
    }
  }
  return json::object(members);
}

std::string encodeOp(const Node& node) {
  std::vector<std::string> arguments;
  for (const Node* operand : node.operands()) arguments.push_back(operand->name());
  std::vector<json::Member> members{{"name", encode(node.name())},
                                    {"op", json::quoted(node.op()->name())},
                                    {"args", encode(arguments)}};
  std::vector<json::Member> attributes;
  for (const auto& [name, value] : node.op()->nonDefaultAttributes()) {
    attributes.push_back({name, std::visit([](const auto& v) { return encode(v); }, value)});
  }
  if (!attributes.empty()) members.push_back({"attrs", json::object(attributes)});
  members.push_back({"origins", encode(Ints(node.origins().begin(), node.origins().end()))});
  if (node.staysFloat) members.push_back({"float_reason", encode(node.floatReason)});
  if (node.isRescaled) members.push_back({"rescaled", encode(true)});
  return json::object(members);
}

std::string encodeOutput(const Graph& graph, const Node& node) {
  std::vector<json::Member> members{{"name", encode(node.name())},
                                    {"value", encode(node.operand(0)->name())}};
  const auto written = graph.writtenInputs.find(node.name());
  if (written != graph.writtenInputs.end()) members.push_back({"input", encode(written->second)});
  return json::object(members);
}

}  // namespace

JsonGraph toJson(const Graph& graph, std::string_view weightsFile) {
  JsonGraph result;
  std::vector<std::string> inputs;
  std::vector<std::string> constants;
  std::vector<std::string> nodes;
  std::vector<std::string> outputs;
  for (const Node& node : graph) {
    if (node.op()) {
      nodes.push_back(encodeOp(node));
    } else if (const Tensor* tensor = node.constant() ? node.constant() : node.initialValue()) {
      const bool isInline = weightsFile.empty() || tensor->elements() <= kMaxInlineElements;
      if (!isInline) result.external.emplace_back(node.name(), *tensor);
      constants.push_back(encodeValue(node, isInline ? tensor : nullptr));
    } else if (node.kind() == Node::Kind::Input) {
      inputs.push_back(encodeValue(node, nullptr));
    } else if (node.kind() == Node::Kind::Output) {
      outputs.push_back(encodeOutput(graph, node));
    }
  }

  std::vector<json::Member> members{{"format", json::quoted("q8c-graph")}, {"version", "2"}};
  if (!graph.symbols.empty()) members.push_back({"symbols", json::symbols(graph.symbols)});
  if (!graph.conditions.empty()) {
    members.push_back({"conditions", encodeConditions(graph.conditions)});
  }
  members.push_back({"inputs", json::arrayOfLines(inputs)});
  if (!result.external.empty()) members.push_back({"weights", json::quoted(weightsFile)});
  members.push_back({"constants", json::arrayOfLines(constants)});
  members.push_back({"source_ops", encodeSourceOps(graph.sourceOps)});
  members.push_back({"nodes", json::arrayOfLines(nodes)});
  members.push_back({"outputs", json::arrayOfLines(outputs)});
  result.text = json::document(members);
  return result;
}

}  // namespace q8c
