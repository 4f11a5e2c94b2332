#include "serializers/xnnpack/legalize.h"

#include <numbers>

#include "q8c/ir/rewriter.h"
#include "serializers/masks.h"
#include "serializers/xnnpack/delegate.h"

namespace q8c::xnnpack {
namespace {

/// Float arithmetic in place of a pattern's root.
class Formula {
 public:
  explicit Formula(Rewriter& rewriter) : rewriter_(rewriter) {}

  Node* operator()(UnaryFn fn, Node* x) { return rewriter_.create(UnaryOp{fn}, x); }
  Node* operator()(BinaryFn fn, Node* a, Node* b) { return rewriter_.create(BinaryOp{fn}, {a, b}); }
  Node* operator()(BinaryFn fn, Node* a, double b) {
    return (*this)(fn, a, rewriter_.constant(Tensor::filled(DType::Float32, {}, b)));
  }
  Node* clamp(Node* x, double min, double max) {
    return rewriter_.create(ClampOp{static_cast<float>(min), static_cast<float>(max)}, x);
  }

 private:
  Rewriter& rewriter_;
};

Node* expandActivation(Node& root, Rewriter& rewriter) {
  using enum BinaryFn;
  const auto* unary = root.as<UnaryOp>();
  if (!unary) return nullptr;
  Formula f(rewriter);
  Node* x = root.operand(0);
  const auto hardsigmoid = [&] { return f(Div, f.clamp(f(Add, x, 3), 0, 6), 6); };
  switch (unary->fn) {
    case UnaryFn::Silu:
      return f(Mul, x, f(UnaryFn::Sigmoid, x));
    case UnaryFn::Hardsigmoid:
      return hardsigmoid();
    case UnaryFn::Hardswish:
      return whyNotDelegated(root) ? f(Mul, x, hardsigmoid()) : nullptr;
    case UnaryFn::GeluTanh: {
      // (1 + tanh(u)) / 2 is sigmoid(2 u).
      constexpr double kTwiceSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
      Node* factor = f(Add, f(Mul, f(Mul, x, x), kTwiceSlope * 0.044715), kTwiceSlope);
      return f(Mul, x, f(UnaryFn::Sigmoid, f(Mul, x, factor)));
    }
    case UnaryFn::Softplus: {
      Node* tail = f(UnaryFn::Log1p, f(UnaryFn::Exp, f(UnaryFn::Neg, f(UnaryFn::Abs, x))));
      return f(Add, f(Max, x, 0.0), tail);
    }
    default:
      return nullptr;
  }
}

Ints axesOf(ScaleSpan span, int rank) {
  if (span == ScaleSpan::Column) return {rank - 2};
  Ints axes;
  const int first = span == ScaleSpan::Tensor ? 0 : span == ScaleSpan::Image ? 1 : rank - 1;
  for (int axis = first; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

/// A dynamic_round that no int8 product has absorbed.
Node* expandDynamicRound(Node& root, Rewriter& rewriter) {
  using enum BinaryFn;
  const auto* op = root.as<DynamicRoundOp>();
  if (!op) return nullptr;
  Node* x = root.operand(0);
  if (elementCount(x->shape()) == 0) return x;
  Formula f(rewriter);
  const Ints axes = axesOf(op->span, x->rank());
  const auto min = static_cast<double>(op->min);
  const auto max = static_cast<double>(op->max);
  Node* depth = f(UnaryFn::Neg, f(Min, rewriter.create(ReduceOp{ReduceFn::Min, axes}, x), 0.0));
  Node* height = f(Max, rewriter.create(ReduceOp{ReduceFn::Max, axes}, x), 0.0);
  Node* width = op->symmetric ? f(Mul, f(Max, depth, height), 2) : f(Add, depth, height);
  Node* scale = f(Max, f(Div, width, max - min), op->eps);
  Node* steps = f(UnaryFn::Round, f(Mul, x, f(UnaryFn::Reciprocal, scale)));
  if (op->symmetric) return f(Mul, f.clamp(steps, min, max), scale);
  Node* zero = f.clamp(f(Add, f(UnaryFn::Round, f(Div, depth, scale)), min), min, max);
  return f(Mul, f(Sub, f.clamp(f(Add, steps, zero), min, max), zero), scale);
}

}  // namespace

Status legalize(Graph& graph, const Evaluator& evaluator) {
  // XNNPACK packs the weights of a float product as it loads, so they must be constants.
  const Pattern dequantizeWeight = [&](Node& root, Rewriter& rewriter) -> Node* {
    if (!root.is<DequantizeOp>() || !root.operand(0)->constant()) return nullptr;
    const Result<Tensor> floats = evaluator.evaluate(*root.op(), {*root.operand(0)->constant()});
    return floats.ok() ? rewriter.constant(*floats) : nullptr;
  };
  Q8C_TRY(applyPatternsOnce(graph, {dequantizeWeight, expandActivation, expandDynamicRound}));
  return hoistMasks(graph, evaluator);
}

}  // namespace q8c::xnnpack
