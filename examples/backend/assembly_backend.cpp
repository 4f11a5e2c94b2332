// A back end for an imaginary accelerator that has only int8 products. Its program is text: the
// constants, then blocks of ops for the accelerator and for its host.

#include <q8c/compiler.h>

using namespace q8c;

namespace {

std::string operandOf(const Node* value) { return " %" + value->name(); }

std::string constantLine(const Node& node) {
  std::string line = fmt::format("const %{} {} =", node.name(), node.type().str());
  for (int64_t i = 0; i < node.constant()->elements(); ++i)
    line += fmt::format(" {}", node.constant()->valueAt(i));
  return line + "\n";
}

template <class T>
std::string valueText(const T& value) {
  if constexpr (std::is_same_v<T, Size>) {
    return value.str();
  } else if constexpr (requires { typename T::value_type; } && !std::is_same_v<T, std::string>) {
    std::string list;
    for (const auto& item : value) list += (list.empty() ? "" : ",") + valueText(item);
    return list;
  } else if constexpr (std::is_same_v<T, float>) {
    return fmt::format("{:.9g}", value);
  } else {
    return fmt::format("{}", value);
  }
}

std::string opLine(const Node& node) {
  std::string line = fmt::format("  %{} = {}", node.name(), node.op()->name());
  for (const Node* operand : node.operands()) line += operandOf(operand);
  for (const auto& [name, value] : node.op()->nonDefaultAttributes())
    line += " " + name + "=" + std::visit([](const auto& each) { return valueText(each); }, value);
  return line + "\n";
}

class AssemblyBackend final : public Backend {
 public:
  [[nodiscard]] std::string_view name() const override { return "npu"; }
  [[nodiscard]] std::string_view suffix() const override { return ".npu"; }
  [[nodiscard]] std::string_view fallback() const override { return "host"; }

  // The quantizer asks these two about float ops.
  [[nodiscard]] std::optional<std::string> whyNotInt8(const Node& node) const override {
    if (isProduct(node) || node.is<ClampOp, ReshapeOp>()) return std::nullopt;
    return "the accelerator has only products; nothing to change";
  }
  [[nodiscard]] bool fusesClamp(const Node& node) const override { return isProduct(node); }

  // The partitioner asks this about fused ops.
  [[nodiscard]] std::optional<std::string> whyDeclined(const Node& node) const override {
    if (node.is<Q8<MatmulOp>, Q8<ConvOp>, ReshapeOp>()) return std::nullopt;
    return "the accelerator has only int8 products";
  }

  [[nodiscard]] Status check(const Graph& graph) const override {
    if (graph.updates().empty()) return {};
    return makeError("the accelerator keeps no state; make the buffers inputs and outputs");
  }

  [[nodiscard]] Result<size_t> write(const std::string& path, const Input& input) const override {
    std::string text;
    for (const Node* node : input.graph.inputs())
      text += fmt::format("input %{} {}\n", node->name(), node->type().str());
    for (const Node& node : input.graph) {
      if (node.constant()) text += constantLine(node);
    }
    for (const Partition& partition : input.partitioning.partitions) {
      text += partition.isDelegated ? "on npu\n" : "on host\n";
      for (const Node* node : partition.nodes) text += opLine(*node);
    }
    for (const Node* node : input.graph.outputs())
      text += "output" + operandOf(node->operand(0)) + "\n";
    Q8C_TRY(writeFile(path, text));
    return text.size();
  }
};

}  // namespace

Q8C_PLUGIN(extensions) { extensions.backends.push_back(std::make_shared<AssemblyBackend>()); }
