#include "importers/lowering/dynamic_quantization.h"

#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

/// Null unless the node is that op of PT2E's, and has such an argument.
template <class T>
const T* argumentOf(const SourceNode* node, std::string_view op, size_t position) {
  if (!node || position >= node->arguments.size()) return nullptr;
  const bool matches =
      shortOpName(node->call.op) == fmt::format("quantized_decomposed.{}.tensor", op);
  return matches ? node->arguments[position].as<T>() : nullptr;
}

class Recognizer {
 public:
  void visit(SourceNode& node) {
    for (const std::string& result : node.results) producers_[result] = &node;
    const SourceNode* quantize =
        producerOf(argumentOf<std::string>(&node, "dequantize_per_tensor", 0));
    const SourceNode* choose =
        producerOf(argumentOf<std::string>(quantize, "quantize_per_tensor", 1));
    const auto* min = argumentOf<int64_t>(choose, "choose_qparams", 1);
    const auto* max = argumentOf<int64_t>(choose, "choose_qparams", 2);
    const auto* eps = argumentOf<double>(choose, "choose_qparams", 3);
    const auto* input = argumentOf<std::string>(choose, "choose_qparams", 0);
    if (!min || !max || !eps || !input || choose->results.size() != 2 || node.results.size() != 1)
      return;
    if (!startsWith(*quantize, {*input, choose->results[0], choose->results[1], *min, *max}) ||
        !startsWith(node, {quantize->results[0], choose->results[0], choose->results[1]})) {
      return;
    }
    // Levels of uint8 round the same as those of int8.
    const int64_t offset = *max > INT8_MAX ? 128 : 0;
    if (*max > UINT8_MAX || *min < INT8_MIN + offset) return;
    node.irOp = DynamicRoundOp{*min - offset, *max - offset, static_cast<float>(*eps)};
    node.arguments = {Argument{*input}};
  }

 private:
  using Word = std::variant<std::string, int64_t>;

  static bool startsWith(const SourceNode& node, const std::vector<Word>& words) {
    const auto same = [](const Word& word, const Argument& argument) {
      return std::visit(
          [&]<class T>(const T& value) { return argument.as<T>() && *argument.as<T>() == value; },
          word);
    };
    return node.arguments.size() >= words.size() &&
           std::equal(words.begin(), words.end(), node.arguments.begin(), same);
  }

  const SourceNode* producerOf(const std::string* name) const {
    return name ? producers_.lookup(*name) : nullptr;
  }

  llvm::StringMap<const SourceNode*> producers_;
};

}  // namespace

void recognizeDynamicQuantization(SourceGraph& graph) {
  Recognizer recognizer;
  for (SourceNode& node : graph.nodes) recognizer.visit(node);
}

}  // namespace q8c::importer
