#include "passes/attention.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/op_traits.h"

namespace q8c {
namespace {

/// A product with constant weights packs those once, and is no attention.
std::optional<AttentionProduct> asAttentionProduct(const Node& node) {
  if (node.operands().size() != 2 || node.operand(1)->constant()) return std::nullopt;
  if (node.is<Q8<MatmulOp>>() && involvesInt16(node)) return std::nullopt;
  AttentionProduct product;
  if (const auto* floats = node.as<MatmulOp>()) {
    product.matmul.product.op = *floats;
  } else if (const auto* fixed = node.as<Q8<MatmulOp>>()) {
    product = {ProductMode::Static, {.product = *fixed, .aSpan = ScaleSpan::Row}};
  } else if (const auto* dynamic = node.as<DynamicQ8<MatmulOp>>();
             dynamic && dynamic->aSpan == ScaleSpan::Row) {
    product = {ProductMode::Dynamic, *dynamic};
  } else {
    return std::nullopt;
  }
  return product;
}

/// Follows the sole readers of a product's scores.
class AttentionMatch {
 public:
  explicit AttentionMatch(Node& scoring) : nodes{&scoring} {}

  [[nodiscard]] bool match() {
    const std::optional<AttentionProduct> scoring = asAttentionProduct(*nodes[0]);
    if (!scoring) return false;
    op.scoring = *scoring;
    operands = {nodes[0]->operand(0), nodes[0]->operand(1), nullptr};
    if (!isFloat(nodes[0]->dtype()) && !takeDequantize()) return false;
    takeFactor();
    takeMask();
    while (operands.size() < AttentionOp::kArity.max && takeBinary(BinaryFn::Add)) {
    }
    const auto* softmax = nextAs<SoftmaxOp>();
    if (!softmax || softmax->log || softmax->axis != next()->rank() - 1) return false;
    op.safe = softmax->safe;
    advance();
    return takeMixing();
  }

  AttentionOp op;
  std::vector<Node*> operands;
  /// One for each of the op's steps.
  std::vector<Node*> nodes;

 private:
  [[nodiscard]] Node* next() const { return nodes.back()->soleUser(); }
  void advance() { nodes.push_back(next()); }
  template <class T>
  [[nodiscard]] const T* nextAs() const {
    return next() ? next()->as<T>() : nullptr;
  }

  [[nodiscard]] bool takeDequantize() {
    const auto* dequantize = nextAs<DequantizeOp>();
    const Q8Params& params = op.scoring.matmul.product.params;
    if (op.scoring.mode != ProductMode::Static || !dequantize ||
        dequantize->scales != Floats{params.scale} || dequantize->zeroPoint != params.zeroPoint)
      return false;
    advance();
    return true;
  }

  bool takeBinary(BinaryFn fn) {
    const auto* binary = nextAs<BinaryOp>();
    if (!binary || binary->fn != fn) return false;
    const bool isFirst = next()->operand(0) == nodes.back();
    if (!isFirst && fn == BinaryFn::Div) return false;
    operands.push_back(next()->operand(isFirst ? 1 : 0));
    advance();
    return true;
  }

  void takeFactor() {
    if (takeBinary(BinaryFn::Mul)) {
      op.scaling = ScoreScaling::Mul;
    } else if (takeBinary(BinaryFn::Div)) {
      op.scaling = ScoreScaling::Div;
    }
  }

  void takeMask() {
    if (!nextAs<WhereOp>()) return;
    const bool keeps = next()->operand(1) == nodes.back();
    op.masking = keeps ? ScoreMasking::Keeps : ScoreMasking::Fills;
    operands.insert(operands.end(), {next()->operand(0), next()->operand(keeps ? 2 : 1)});
    advance();
  }

  [[nodiscard]] bool takeMixing() {
    const auto* quantize = nextAs<QuantizeOp>();
    if (quantize) advance();
    const std::optional<AttentionProduct> mixing =
        next() && next()->operand(0) == nodes.back() ? asAttentionProduct(*next()) : std::nullopt;
    if (!mixing) return false;
    op.mixing = *mixing;
    if (quantize) {
      const Q8Params& params = mixing->matmul.product.params;
      if (params.aScale != quantize->scale || params.aZeroPoint != quantize->zeroPoint)
        return false;
      op.mixing.matmul.aMin = quantize->min;
      op.mixing.matmul.aMax = quantize->max;
    }
    advance();
    operands[2] = nodes.back()->operand(1);
    return true;
  }
};

Status compose(Graph& graph, const AttentionMatch& found) {
  Node* mixing = found.nodes.back();
  const std::string name = mixing->name();
  Node* attention = Q8C_TRY(graph.addOp(name + ".attention", found.op, found.operands, mixing));
  for (const Node* node : found.nodes) {
    attention->addOrigins(node->origins());
    attention->parts.push_back(
        {node->name(), node->origins(), node->staysFloat, node->floatReason});
    if (node->staysFloat && node->is<MatmulOp>()) attention->keepInFloat(node->floatReason);
  }
  mixing->replaceAllUsesWith(attention);
  for (Node* node : llvm::reverse(found.nodes)) graph.erase(node);
  graph.rename(attention, name);
  return {};
}

Status decompose(Graph& graph, Node& attention) {
  const std::vector<AttentionStep> steps =
      stepsOf(*attention.as<AttentionOp>(), typesOf(attention.operands()));
  const bool knowsParts = attention.parts.size() == steps.size();
  const std::string name = attention.name();
  graph.rename(&attention, name + ".attention");
  Node* value = nullptr;
  for (size_t index = 0; index < steps.size(); ++index) {
    std::vector<Node*> operands;
    for (const size_t source : steps[index].operands)
      operands.push_back(source == AttentionStep::kPrevious ? value : attention.operand(source));
    const NodeNotes::Part part =
        knowsParts ? attention.parts[index]
                   : NodeNotes::Part{fmt::format("{}.{}", name, steps[index].op.name()),
                                     attention.origins(), false, ""};
    value = Q8C_TRY(graph.addOp(index + 1 < steps.size() ? part.name : name, steps[index].op,
                                operands, &attention));
    value->addOrigins(part.origins);
    if (part.staysFloat) value->keepInFloat(part.floatReason);
  }
  attention.replaceAllUsesWith(value);
  graph.erase(&attention);
  return {};
}

}  // namespace

Status composeAttention(Graph& graph, FunctionRef<bool(const AttentionOp&)> accepts) {
  for (Node& node : graph) {
    AttentionMatch found(node);
    if (found.match() && accepts(found.op)) Q8C_TRY(compose(graph, found));
  }
  return {};
}

Status decomposeAttention(Graph& graph) {
  for (Node& node : graph) {
    if (node.is<AttentionOp>()) Q8C_TRY(decompose(graph, node));
  }
  return {};
}

}  // namespace q8c
