// Each layer gets its own copy of the ops on a mask here. merge-duplicates then leaves one.

#include "serializers/masks.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "ir/op_traits.h"
#include "ir/walks.h"
#include "q8c/ir/rewriter.h"

namespace q8c {
namespace {

/// No score is this low.
constexpr float kHighestFill = -1e9F;

/// Whether a value is a product's result, perhaps scaled or capped, and so holds no infinity.
bool isScore(const Node& value) {
  const Node& source = lookBack(value, [](const Node& node) {
    const auto* binary = node.as<BinaryOp>();
    if (!binary) return node.is<ReshapeOp, PermuteOp>();
    const std::optional<float> factor = scalarValue(*node.operand(1));
    return (binary->fn == BinaryFn::Mul || binary->fn == BinaryFn::Div) && factor &&
           std::isnormal(*factor);
  });
  const auto* unary = source.as<UnaryOp>();
  return isProduct(source) || source.is<DequantizeOp>() || (unary && unary->fn == UnaryFn::Tanh);
}

class MaskedSoftmax {
 public:
  MaskedSoftmax(Node& softmax, Rewriter& rewriter, const Evaluator& evaluator)
      : op_(*softmax.as<SoftmaxOp>()),
        input_(softmax.operand(0)),
        rewriter_(rewriter),
        evaluator_(evaluator) {}

  Node* rewrite() {
    if (input_->is<WhereOp>() && input_->soleUser()) {
      if (Node* result = rewriteWhere()) return result;
    }
    if (!op_.safe) return nullptr;
    if (isScore(*input_)) return softmax(input_, nullptr);
    const auto* sum = input_->as<BinaryOp>();
    if (sum && sum->fn == BinaryFn::Add && input_->soleUser() && isScore(*input_->operand(0))) {
      const auto [mask, isLive] = clearDeadRows(input_->operand(1));
      return softmax(rewriter_.recreate(*input_, *sum, {input_->operand(0), mask}), isLive);
    }
    const auto [scores, isLive] = clearDeadRows(input_);
    return softmax(scores, isLive);
  }

 private:
  Node* number(float value) {
    return rewriter_.constant(Tensor::filled(DType::Float32, {}, value));
  }

  /// The op's result, as a constant if its operands are.
  Node* fold(const Op& op, llvm::ArrayRef<Node*> operands) {
    std::vector<Tensor> tensors;
    for (const Node* operand : operands) {
      if (!operand->constant()) return rewriter_.create(op, operands);
      tensors.push_back(*operand->constant());
    }
    const Result<Tensor> result = evaluator_.evaluate(op, tensors);
    return result.ok() ? rewriter_.constant(*result) : rewriter_.create(op, operands);
  }

  /// Whether each row keeps any score. Null if all provably do.
  Node* liveRows(Node* keeps) {
    const int64_t axis = op_.axis - (input_->rank() - keeps->rank());
    Node* isLive = axis < 0 ? keeps : fold(ReduceOp{ReduceFn::Max, {axis}}, keeps);
    const Tensor* known = isLive->constant();
    return known && !llvm::is_contained(known->values<uint8_t>(), 0) ? nullptr : isLive;
  }

  /// Rows of nothing but -infinity, which would give NaN, become zeros.
  std::pair<Node*, Node*> clearDeadRows(Node* values) {
    Node* isLive = liveRows(fold(CompareOp{CompareFn::NotEqual}, {values, number(-kInfinity)}));
    return {isLive ? fold(WhereOp{}, {isLive, values, number(0)}) : values, isLive};
  }

  Node* softmax(Node* scores, Node* isLive) {
    Node* result = rewriter_.create(SoftmaxOp{op_.axis, op_.log}, scores);
    if (!isLive) return result;
    return rewriter_.create(BinaryOp{BinaryFn::Mul},
                            {result, fold(CastOp{DType::Float32}, isLive)});
  }

  /// where(keeps, scores, fill) -> min(scores, where(keeps, infinity, fill)).
  Node* rewriteWhere() {
    const bool isInverted = scalarValue(*input_->operand(1)).has_value();
    Node* scores = input_->operand(isInverted ? 2 : 1);
    const std::optional<float> fill = scalarValue(*input_->operand(isInverted ? 1 : 2));
    if (!fill || !(*fill <= kHighestFill) || !isScore(*scores)) return nullptr;
    Node* keeps = input_->operand(0);
    if (isInverted) keeps = fold(UnaryOp{UnaryFn::Not}, keeps);
    Node* isLive = op_.safe && *fill == -kInfinity ? liveRows(keeps) : nullptr;
    // A dead row takes any finite numbers, as its probabilities are multiplied by 0.
    Node* masked = isLive ? fold(WhereOp{}, {isLive, number(*fill), number(0)}) : number(*fill);
    Node* ceiling = fold(WhereOp{}, {keeps, number(kInfinity), masked});
    return softmax(rewriter_.recreate(*input_, BinaryOp{BinaryFn::Min}, {scores, ceiling}), isLive);
  }

  SoftmaxOp op_;
  Node* input_;
  Rewriter& rewriter_;
  const Evaluator& evaluator_;
};

}  // namespace

Status hoistMasks(Graph& graph, const Evaluator& evaluator) {
  return applyPatternsOnce(
      graph, {[&](Node& root, Rewriter& rewriter) {
        return root.is<SoftmaxOp>() ? MaskedSoftmax(root, rewriter, evaluator).rewrite() : nullptr;
      }});
}

}  // namespace q8c
