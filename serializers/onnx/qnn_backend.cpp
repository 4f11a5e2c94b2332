#include "serializers/onnx/qnn_backend.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"
#include "serializers/diagnostics.h"
#include "serializers/onnx/qdq_backend.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace onnx {
namespace {

constexpr int kHighestRank = 5;

/// For all inputs, or fixing one would only bring up the next. A batch is of one where it may be,
/// as that divides any number of samples.
std::string suggestShapes(const Graph& graph) {
  Bindings batches;
  for (const Symbol& symbol : graph.symbols) {
    const auto leads = [&](const Node* input) {
      return input->rank() > 1 && input->shape()[0] == Size(symbol);
    };
    if (symbol.min <= 1 && graph.conditions.empty() && llvm::any_of(graph.inputs(), leads))
      batches[symbol.name] = 1;
  }
  std::string shapes;
  for (const Node* input : graph.inputs()) {
    if (input->type().isStatic()) continue;
    std::string sizes;
    for (const int64_t size : input->type().bind(batches).exampleDims())
      sizes += fmt::format("{}{}", sizes.empty() ? "" : "x", size);
    shapes += fmt::format("{}{}={}", shapes.empty() ? "" : "\n", input->name(), sizes);
  }
  return spellOption("shape", shapes);
}

bool hasFunction(const Node& node) {
  if (const auto* unary = node.as<UnaryOp>()) {
    using enum UnaryFn;
    return llvm::is_contained(
        std::array{Abs,     Neg,  Floor, Ceil,     Round,       Reciprocal, Sqrt, Rsqrt,
                   Exp,     Log,  Log2,  Log10,    Sin,         Cos,        Atan, Tanh,
                   Sigmoid, Silu, Gelu,  GeluTanh, Hardsigmoid, Hardswish,  Elu,  Not},
        unary->fn);
  }
  if (const auto* binary = node.as<BinaryOp>()) {
    using enum BinaryFn;
    return llvm::is_contained(std::array{Add, Sub, Mul, Div, Pow, Min, Max, And, Or}, binary->fn);
  }
  if (const auto* reduce = node.as<ReduceOp>()) return reduce->fn != ReduceFn::Product;
  return !node.is<ScanOp, ArgExtremeOp, ArgSortOp, ScatterOp, IntMatmulOp, DynamicRoundOp, LookupOp,
                  AssertOp, FftOp, NmsOp, RoiAlignOp>();
}

class HtpBackend final : public QdqBackend {
 public:
  using QdqBackend::QdqBackend;

  [[nodiscard]] std::string_view name() const override { return "qnn"; }
  [[nodiscard]] std::string_view fallback() const override { return "onnx"; }
  [[nodiscard]] Capabilities capabilities() const override {
    return {.hasInt8Ports = !dialect_.usesHalf, .hasInt16 = true, .usesHalf = dialect_.usesHalf};
  }
  [[nodiscard]] bool hasInt16(const Node& /*node*/) const override { return true; }

  [[nodiscard]] std::optional<std::string> whyNotInt8(const Node& node) const override {
    if (dialect_.usesHalf) return "half precision was asked for; drop `fp16` to quantize";
    if (isEmbedding(node) && node.operand(0)->constant())
      return "the HTP has no table with a scale for each row; nothing to change, as it does no "
             "MACs";
    return QdqBackend::whyNotInt8(node);
  }

  [[nodiscard]] bool writesFloat(const Node& /*node*/) const override { return false; }

  [[nodiscard]] WeightLimits weightLimits(const Node& /*product*/) const override {
    return {.hasIntegerBias = true};
  }

  [[nodiscard]] std::optional<std::string> whyDeclined(const Node& node) const override {
    const auto holdsForAny = [&](auto test) {
      return test(&node) || llvm::any_of(node.operands(), test);
    };
    if (holdsForAny([](const Node* x) { return x->rank() > kHighestRank; }))
      return fmt::format("the HTP takes at most {} axes", kHighestRank);
    if (holdsForAny([](const Node* x) { return elementCount(x->shape()) == 0; }))
      return "the HTP has no empty tensors";
    if (!hasFunction(node)) return fmt::format("the HTP has no {}", functionName(node));
    const bool computes = node.is<UnaryOp, BinaryOp, ReduceOp>();
    if (computes && !isFloat(node.dtype()) && node.dtype() != DType::Bool)
      return "the HTP's integer arithmetic has neither 64 bits nor PyTorch's overflow";
    return std::nullopt;
  }

  [[nodiscard]] Status check(const Graph& graph) const override {
    for (const Node* input : graph.inputs()) {
      if (input->type().isStatic()) continue;
      return makeError("input '{}' is {}, but the HTP needs fixed sizes; pass, for example, {}",
                       input->name(), input->type().str(), suggestShapes(graph));
    }
    if (dialect_.usesHalf && llvm::any_of(graph, isQuantizedOp))
      return optionError("the model is quantized already; drop `fp16`, or compile the float model");
    return checkStateless(graph, *this);
  }

 private:
  [[nodiscard]] bool hasInt8(BinaryFn fn) const override { return hasQ8Form(fn); }
};

}  // namespace
}  // namespace onnx

std::unique_ptr<Backend> makeQnnBackend(bool fp16) {
  return std::make_unique<onnx::HtpBackend>(
      onnx::Dialect{.wrapsMovement = true,
                    .signedWeights = onnx::Dialect::SignedWeights::All,
                    .usesHalf = fp16,
                    .hasDouble = false,
                    .restoresNan = false});
}

}  // namespace q8c
