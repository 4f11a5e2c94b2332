// Language models spell these layers out in element-wise ops, each of which costs a decoder more to
// start than to compute.

#include "ir/op_traits.h"
#include "passes/passes.h"
#include "q8c/ir/rewriter.h"

namespace q8c {
namespace {

/// Takes one expression apart. The nodes within it must have no other readers.
class Spelling {
 public:
  explicit Spelling(const Node& root) : root_(root) {}

  template <class T>
  const T* take(const Node* node) {
    if (!node || !node->is<T>() || (node != &root_ && !node->soleUser())) return nullptr;
    parts_.push_back(node);
    return node->as<T>();
  }

  bool take(const Node* node, UnaryFn fn) {
    return node && node->is<UnaryOp>() && node->as<UnaryOp>()->fn == fn && take<UnaryOp>(node);
  }

  /// The operand that `isFirst` and then the other, or nulls.
  std::pair<Node*, Node*> take(const Node* node, BinaryFn fn,
                               FunctionRef<bool(const Node&)> isFirst) {
    if (!node || !node->is<BinaryOp>() || node->as<BinaryOp>()->fn != fn) return {};
    for (const size_t i : {0, 1}) {
      if (isFirst(*node->operand(i)) && take<BinaryOp>(node))
        return {node->operand(i), node->operand(1 - i)};
    }
    return {};
  }

  /// Null unless the op can stand for the root.
  Node* replace(Rewriter& rewriter, const Op& op, llvm::ArrayRef<Node*> operands) const {
    const Result<TensorType> type = op.infer(typesOf(operands));
    if (!type.ok() || *type != root_.type()) return nullptr;
    Node* whole = rewriter.create(op, operands);
    for (const Node* part : parts_) whole->addOrigins(part->origins());
    return whole;
  }

 private:
  const Node& root_;
  std::vector<const Node*> parts_;
};

/// x * rsqrt(mean(x * x) + eps)
Node* fuseRmsNorm(Node& root, Rewriter& rewriter) {
  Spelling spelling(root);
  const auto [inverse, x] = spelling.take(&root, BinaryFn::Mul, [](const Node& node) {
    return node.is<UnaryOp>() && node.as<UnaryOp>()->fn == UnaryFn::Rsqrt;
  });
  if (!spelling.take(inverse, UnaryFn::Rsqrt)) return nullptr;
  const auto [eps, mean] = spelling.take(inverse->operand(0), BinaryFn::Add,
                                         [](const Node& node) { return scalarValue(node) > 0; });
  const auto* reduce = spelling.take<ReduceOp>(mean);
  if (!reduce || reduce->fn != ReduceFn::Mean || reduce->axes != Ints{x->rank() - 1})
    return nullptr;
  const Node* same = x;
  if (spelling
          .take(mean->operand(0), BinaryFn::Mul, [&](const Node& node) { return &node == same; })
          .second != x)
    return nullptr;
  return spelling.replace(rewriter, LayerNormOp{*scalarValue(*eps), false}, x);
}

/// rms_norm(x) * weight
Node* fuseNormWeight(Node& root, Rewriter& rewriter) {
  Spelling spelling(root);
  const auto [norm, weight] = spelling.take(&root, BinaryFn::Mul, [](const Node& node) {
    return node.is<LayerNormOp>() && !node.as<LayerNormOp>()->centers &&
           node.operands().size() == 1;
  });
  if (!spelling.take<LayerNormOp>(norm) || !weight->constant()) return nullptr;
  return spelling.replace(rewriter, *norm->op(), {norm->operand(0), weight});
}

/// x * cos + concat(-x[half:], x[:half]) * sin
Node* fuseRotary(Node& root, Rewriter& rewriter) {
  Spelling spelling(root);
  const auto isConcat = [](const Node& node) { return node.is<ConcatOp>(); };
  const auto [turned, straight] = spelling.take(&root, BinaryFn::Add, [&](const Node& node) {
    return node.is<BinaryOp>() && (isConcat(*node.operand(0)) || isConcat(*node.operand(1)));
  });
  const auto [halves, sin] = spelling.take(turned, BinaryFn::Mul, isConcat);
  const auto* concat = spelling.take<ConcatOp>(halves);
  if (!concat || concat->axis != root.rank() - 1 || halves->operands().size() != 2 ||
      !spelling.take(halves->operand(0), UnaryFn::Neg))
    return nullptr;
  const Node* first = halves->operand(1);
  const Node* second = halves->operand(0)->operand(0);
  if (!spelling.take<SliceOp>(first) || !spelling.take<SliceOp>(second)) return nullptr;
  Node* x = first->operand(0);
  const Size half = floorDiv(x->shape().back(), 2);
  if (second->operand(0) != x || !(*first->op() == SliceOp{concat->axis, 0, half}) ||
      !(*second->op() == SliceOp{concat->axis, half, half}))
    return nullptr;
  Node* cos =
      spelling.take(straight, BinaryFn::Mul, [&](const Node& node) { return &node == x; }).second;
  return cos ? spelling.replace(rewriter, RotaryOp(), {x, cos, sin}) : nullptr;
}

}  // namespace

Status fuseSpelledLayers(Graph& graph, const PassContext& /*context*/) {
  return applyPatterns(graph, {fuseRmsNorm, fuseNormWeight, fuseRotary});
}

}  // namespace q8c
