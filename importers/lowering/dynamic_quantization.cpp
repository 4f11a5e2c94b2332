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

/// Null unless the node is that op of torchao's, and has such an argument.
template <class T>
const T* argumentOf(const SourceNode* node, std::string_view op, std::string_view keyword) {
  if (!node || shortOpName(node->call.op) != fmt::format("torchao.{}_affine.default", op))
    return nullptr;
  const auto found = std::ranges::find(node->arguments, keyword, &Argument::keyword);
  return found == node->arguments.end() ? nullptr : found->as<T>();
}

class Recognizer {
 public:
  explicit Recognizer(const SourceGraph& graph) : graph_(graph) {}

  void visit(SourceNode& node) {
    for (const std::string& result : node.results) producers_[result] = &node;
    takeByTensor(node);
    takeByRow(node);
  }

 private:
  using Word = std::variant<std::string, int64_t>;

  /// torchao's choose, quantize and dequantize, on each row.
  void takeByRow(SourceNode& node) const {
    const SourceNode* quantize = producerOf(argumentOf<std::string>(&node, "dequantize", "input"));
    const SourceNode* choose = producerOf(argumentOf<std::string>(quantize, "quantize", "scale"));
    const auto* input = argumentOf<std::string>(choose, "choose_qparams", "input");
    const auto* mapping = argumentOf<std::string>(choose, "choose_qparams", "mapping_type");
    const auto* min = argumentOf<int64_t>(choose, "choose_qparams", "quant_min");
    const auto* max = argumentOf<int64_t>(choose, "choose_qparams", "quant_max");
    const auto* eps = argumentOf<double>(choose, "choose_qparams", "eps");
    if (!input || !mapping || !min || !max || choose->results.size() != 2 ||
        node.results.size() != 1 || *min < INT8_MIN || *max > INT8_MAX)
      return;
    const auto is = [](const auto* argument, const auto& value) {
      return argument && *argument == value;
    };
    const Shape shape = graph_.recorded.lookup(*input).type.shape;
    const auto coversRows = [&](const Argument::List* block) {
      bool covers = block && !shape.empty() && block->size() == shape.size();
      for (size_t axis = 0; covers && axis < shape.size(); ++axis)
        covers = is((*block)[axis].as<int64_t>(), axis + 1 < shape.size() ? Size(1) : shape.back());
      return covers;
    };
    const auto follows = [&](const SourceNode* step, std::string_view op) {
      return is(argumentOf<std::string>(step, op, "scale"), choose->results[0]) &&
             is(argumentOf<std::string>(step, op, "zero_point"), choose->results[1]) &&
             coversRows(argumentOf<Argument::List>(step, op, "block_size"));
    };
    const bool isSymmetric = *mapping == "SYMMETRIC" && (*max + *min + 1) / 2 == 0;
    if ((!isSymmetric && *mapping != "ASYMMETRIC") || !follows(quantize, "quantize") ||
        !follows(&node, "dequantize") ||
        !coversRows(argumentOf<Argument::List>(choose, "choose_qparams", "block_size")) ||
        !is(argumentOf<std::string>(quantize, "quantize", "input"), *input) ||
        !is(argumentOf<int64_t>(quantize, "quantize", "quant_min"), *min) ||
        !is(argumentOf<int64_t>(quantize, "quantize", "quant_max"), *max))
      return;
    node.irOp = DynamicRoundOp{*min, *max,
                               eps ? static_cast<float>(*eps) : std::numeric_limits<float>::min(),
                               ScaleSpan::Row, isSymmetric};
    node.arguments = {Argument{*input}};
  }

  /// PT2E's, on the whole tensor.
  void takeByTensor(SourceNode& node) const {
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

  const SourceGraph& graph_;
  llvm::StringMap<const SourceNode*> producers_;
};

}  // namespace

void recognizeDynamicQuantization(SourceGraph& graph) {
  Recognizer recognizer(graph);
  for (SourceNode& node : graph.nodes) recognizer.visit(node);
}

}  // namespace q8c::importer
