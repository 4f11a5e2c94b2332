#include "compiler/evaluation/gradients.h"

#include <llvm/ADT/STLExtras.h>

#include <numbers>
#include <random>

#include "importers/aten/indices.h"
#include "importers/aten/spatial.h"
#include "passes/passes.h"
#include "serializers/cpu/cpu_target.h"

namespace q8c {
namespace importer {
namespace {

Value finiteOrZero(const Value& x) {
  return where(less(unary(UnaryFn::Abs, x), kInfinity), x, 0.0);
}

/// Undoes broadcasting.
Value sumTo(const Value& gradient, const Shape& shape) {
  const int64_t added = gradient.rank() - std::ssize(shape);
  if (gradient.error() || added < 0) return gradient;
  Ints axes;
  for (int64_t axis = 0; axis < gradient.rank(); ++axis) {
    if (gradient.size(axis) != 1 && (axis < added || shape[axis - added] == 1))
      axes.push_back(axis);
  }
  return reshape(axes.empty() ? gradient : reduce(ReduceFn::Sum, gradient, axes), shape);
}

/// The gradient of one operand `x` of a node, from the gradient `g` of its result `y`. None if
/// there is none.
class OperandGradient {
 public:
  OperandGradient(Builder& builder, Node& node, unsigned index, Value gradient)
      : builder_(builder),
        node_(node),
        index_(index),
        x_(operand(index)),
        y_(builder, &node),
        g_(std::move(gradient)) {}

  Value operator()(const UnaryOp& op) const {
    using enum UnaryFn;
    if (llvm::is_contained(std::array{Sign, Floor, Ceil, Round, Trunc}, op.fn)) return {};
    return mul(g_, finiteOrZero(slopeOf(op.fn)));
  }

  Value operator()(const BinaryOp& op) const {
    using enum BinaryFn;
    const Value other = operand(1 - index_);
    const auto times = [&](const Value& slope) { return mul(g_, finiteOrZero(slope)); };
    switch (op.fn) {
      case Add:
        return g_;
      case Sub:
        return index_ == 0 ? g_ : mul(g_, -1.0);
      case Mul:
        return mul(g_, other);
      case Div:
        return times(index_ == 0 ? div(1.0, other) : mul(div(y_, x_), -1.0));
      case Pow:
        return times(index_ == 0 ? mul(other, binary(Pow, x_, sub(other, 1.0)))
                                 : mul(y_, unary(UnaryFn::Log, other)));
      case Min:
      case Max:
        return where(equal(x_, y_), g_, 0.0);
      case Remainder:
      case Fmod:
        return index_ == 0 ? g_ : Value();
      case Atan2: {
        const Value own = square(x_);
        return times(div(other, mul(add(own, square(other)), index_ == 0 ? 1.0 : -1.0)));
      }
      default:
        return {};
    }
  }

  Value operator()(const ClampOp& /*op*/) const { return where(equal(x_, y_), g_, 0.0); }
  Value operator()(const WhereOp& /*op*/) const {
    return index_ == 1 ? where(operand(0), g_, 0.0) : where(operand(0), 0.0, g_);
  }

  Value operator()(const MatmulOp& op) const {
    if (index_ == 2) return g_;
    if (index_ == 0) return emit(MatmulOp{!op.transposeB}, {g_, operand(1)});
    const auto flipped = [](const Value& x) { return transpose(x, x.rank() - 2, x.rank() - 1); };
    return op.transposeB ? emit(MatmulOp{}, {flipped(g_), operand(0)})
                         : emit(MatmulOp{}, {flipped(operand(0)), g_});
  }
  Value operator()(const ConvOp& op) const {
    if (index_ == 2) return g_;
    return index_ == 0 && operand(1).node()->type().isStatic()
               ? convolveBack(g_, operand(1), op, x_.shape())
               : Value();
  }

  Value operator()(const AvgPoolOp& op) const {
    return overWindows(op.window,
                       1 / static_cast<double>(op.divisor != 0 ? op.divisor : areaOf(op.window)));
  }
  /// As much energy as the one element that the window chose would get.
  Value operator()(const MaxPoolOp& op) const {
    return overWindows(op.window, 1 / std::sqrt(areaOf(op.window)));
  }
  Value operator()(const AdaptiveAvgPoolOp& /*op*/) const {
    Value spread = div(mul(g_, y_.size(1) * y_.size(2)), Value(builder_, x_.size(1) * x_.size(2)));
    for (const int64_t axis : {1, 2}) {
      const Value scaledPlaces = mul(iota(builder_, x_.size(axis)), y_.size(axis));
      spread = gather(spread, axis, binary(BinaryFn::FloorDiv, scaledPlaces, x_.size(axis)));
    }
    return spread;
  }

  Value operator()(const ReduceOp& op) const {
    if (op.fn == ReduceFn::Product) return mul(g_, finiteOrZero(div(y_, x_)));
    if (op.fn == ReduceFn::Min || op.fn == ReduceFn::Max) return where(equal(x_, y_), g_, 0.0);
    Size count = 1;
    for (const int64_t axis : op.axes) count = count * x_.size(axis);
    return expand(op.fn == ReduceFn::Mean ? div(g_, count) : g_, x_.shape());
  }
  Value operator()(const ScanOp& op) const {
    if (op.fn != ReduceFn::Sum) return {};
    const Value total = reduce(ReduceFn::Sum, g_, {op.axis});
    return add(sub(total, emit(op, {g_})), g_);
  }
  Value operator()(const LayerNormOp& op) const {
    if (index_ > 0) return {};
    const auto mean = [&](const Value& x) { return reduce(ReduceFn::Mean, x, {x_.rank() - 1}); };
    const auto centred = [&](const Value& x) { return op.centers ? sub(x, mean(x)) : x; };
    const Value offsets = centred(x_);
    const Value inverse = unary(UnaryFn::Rsqrt, add(mean(square(offsets)), op.eps));
    const Value normed = mul(offsets, inverse);
    const Value g = centred(node_.operands().size() > 1 ? mul(g_, operand(1)) : g_);
    return mul(sub(g, mul(normed, mean(mul(g, normed)))), inverse);
  }
  Value operator()(const SoftmaxOp& op) const {
    if (!op.log) return mul(y_, sub(g_, reduce(ReduceFn::Sum, mul(g_, y_), {op.axis})));
    const Value total = reduce(ReduceFn::Sum, g_, {op.axis});
    return sub(g_, mul(unary(UnaryFn::Exp, y_), total));
  }

  Value operator()(const ReshapeOp& /*op*/) const { return reshape(g_, x_.shape()); }
  Value operator()(const PermuteOp& op) const { return emit(op.inverse(), {g_}); }
  Value operator()(const ExpandOp& /*op*/) const { return g_; }
  Value operator()(const SliceOp& op) const {
    if (op.step != 1) return gathered(emit(op, {positionsOf(x_)}));
    return padAxis(g_, op.axis, op.start, x_.size(op.axis) - op.start - op.count, 0.0);
  }
  Value operator()(const ConcatOp& op) const {
    Size start = 0;
    for (const Node* earlier : node_.operands().take_front(index_))
      start = start + earlier->shape()[op.axis];
    return slice(g_, op.axis, start, x_.size(op.axis));
  }
  Value operator()(const PadOp& op) const {
    Value inner = index_ == 0 ? g_ : Value();
    for (int64_t axis = 0; axis < x_.rank(); ++axis) {
      if (x_.size(axis) != y_.size(axis))
        inner = slice(inner, axis, op.before[axis], x_.size(axis));
    }
    return inner;
  }
  Value operator()(const GatherOp& op) const {
    return gathered(emit(op, {positionsOf(x_), operand(1)}));
  }
  Value operator()(const ScatterOp& op) const {
    if (index_ == 2) return gather(flatten(g_), 0, operand(1));
    return op.fn == ScatterFn::Replace ? scatter(op.fn, g_, operand(1), 0.0) : g_;
  }

  template <class Other>
  Value operator()(const Other& /*op*/) const {
    return {};
  }

 private:
  [[nodiscard]] Value operand(unsigned index) const { return {builder_, node_.operand(index)}; }
  static int64_t areaOf(const PoolWindow& window) { return window.kernel[0] * window.kernel[1]; }

  [[nodiscard]] Value slopeOf(UnaryFn fn) const {
    using enum UnaryFn;
    switch (fn) {
      case Abs:
        return unary(Sign, x_);
      case Neg:
        return fullLike(x_, -1.0);
      case Exp:
        return y_;
      case Log:
        return div(1.0, x_);
      case Log2:
        return div(std::numbers::log2e, x_);
      case Log10:
        return div(std::numbers::log10e, x_);
      case Sqrt:
        return div(0.5, y_);
      case Rsqrt:
        return mul(div(y_, x_), -0.5);
      case Reciprocal:
        return mul(square(y_), -1.0);
      case Sin:
        return unary(Cos, x_);
      case Cos:
        return mul(unary(Sin, x_), -1.0);
      default: {
        // The others are smooth on this scale.
        constexpr double kStep = 1.0 / 64;
        return mul(sub(unary(fn, add(x_, kStep)), y_), 1 / kStep);
      }
    }
  }

  [[nodiscard]] Value overWindows(const PoolWindow& window, double share) const {
    if (!x_.size(3).isConstant()) return {};
    const int64_t channels = x_.size(3).value();
    const Value weights = builder_.constant(
        Tensor::filled(DType::Float32, {channels, window.kernel[0], window.kernel[1], 1}, share));
    return convolveBack(g_, weights, {window.sliding, channels}, x_.shape());
  }

  /// For a result whose elements come from these positions.
  [[nodiscard]] Value gathered(const Value& positions) const {
    return scatter(ScatterFn::Add, fullLike(x_, 0.0), positions, g_);
  }

  Builder& builder_;
  Node& node_;
  unsigned index_;
  Value x_;
  Value y_;
  Value g_;
};

}  // namespace
}  // namespace importer

BackwardPass::BackwardPass(Graph& graph)
    : graph_(graph), builder_(graph), nodes_(graph.snapshot()) {
  builder_.source.name = "backward";
  for (Node* output : graph.outputs()) {
    if (takesSeeds(output->type()))
      gradients_[output] = valueOf(graph.addInput("seeds", output->type()));
  }
}

void BackwardPass::relateSeedsToOutputs() {
  using namespace importer;
  for (const Node* output : graph_.outputs()) {
    if (!takesSeeds(output->type())) continue;
    const Value energy =
        reduce(ReduceFn::Sum, flatten(finiteOrZero(square(valueOf(output->operand(0))))), {0});
    Value& seeds = gradients_[output];
    seeds = mul(seeds, reshape(finiteOrZero(unary(UnaryFn::Rsqrt, energy)), {}));
  }
}

void BackwardPass::propagate(Visitor visit) {
  for (Node* node : llvm::reverse(nodes_)) {
    const Value gradient = gradients_.lookup(node);
    if (!gradient.node()) continue;
    if (node->op()) visit(*node, std::nullopt, gradient);
    for (unsigned index = 0; index < node->operands().size(); ++index) {
      const Node* operand = node->operand(index);
      if (!isFloat(operand->dtype()) || operand->constant()) continue;
      Value part =
          node->op()
              ? node->op()->visit(importer::OperandGradient(builder_, *node, index, gradient))
              : gradient;
      if (part.node()) part = importer::sumTo(part, operand->shape());
      if (!part.node()) continue;
      visit(*node, index, part);
      Value& sum = gradients_[operand];
      sum = sum.node() ? importer::add(sum, part) : part;
    }
  }
}

Status BackwardPass::finish(const Evaluator& evaluator) {
  const CpuTarget target;
  for (const auto pass : {removeDeadCode, foldConstants, removeDeadCode})
    Q8C_TRY(pass(graph_, {target, evaluator}));
  return {};
}

Tensor randomSigns(const Dims& dims, uint64_t seed) {
  Tensor signs(DType::Float32, dims);
  std::mt19937_64 random(seed);
  uint64_t bits = 0;
  size_t count = 0;
  for (float& sign : signs.mutableValues<float>()) {
    bits = count++ % 64 == 0 ? random() : bits >> 1;
    sign = static_cast<float>(bits & 1) * 2 - 1;
  }
  return signs;
}

}  // namespace q8c
