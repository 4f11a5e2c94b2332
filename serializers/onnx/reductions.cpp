#include <cmath>

#include "ir/walks.h"
#include "serializers/onnx/translation.h"

namespace q8c::onnx {
namespace {

std::string nameOfStep(ReduceFn fn) {
  return fn == ReduceFn::Sum       ? "Add"
         : fn == ReduceFn::Product ? "Mul"
         : fn == ReduceFn::Min     ? "Min"
                                   : "Max";
}

Value where(Translation& out, const Value& condition, const Value& a, const Value& b) {
  return out.opAs(b.type, "Where", {condition, a, b});
}

Value isNan(Translation& out, const Value& x) { return out.opAs(Type::Bool, "IsNaN", x); }

/// ONNX has only the running sum. The others combine entries 1, 2, 4, ... apart.
Value scan(Translation& out, ReduceFn fn, Value x, int64_t axis, const Size& size) {
  if (fn == ReduceFn::Sum) return out.op("CumSum", {x, out.size(axis)});
  const int64_t longest = std::min(size.range().max, kMaxElements);
  for (int64_t distance = 1; distance < longest; distance *= 2) {
    const Size done = min(size, distance);
    const Value combined = out.op(nameOfStep(fn), {out.slice(x, axis, 0, size - done),
                                                   out.slice(x, axis, done, size - done)});
    x = out.op("Concat", {out.slice(x, axis, 0, done), combined}, {{"axis", axis}});
  }
  return x;
}

Held translateReduce(Translation& out, const ReduceOp& reduce, const Node& node) {
  const Node& operand = *node.operand(0);
  const Frame frame = out.frameOf(operand);
  Value x = out.widened(out.get(operand, frame));
  Shape axes;
  for (const int64_t axis : reduce.axes) axes.emplace_back(frame[axis]);
  const bool mayWrap = reduce.fn == ReduceFn::Sum || reduce.fn == ReduceFn::Product;
  if (!isFloat(node.dtype()) && mayWrap) {
    // ONNX Runtime reduces integers through double, and saturates. A scan is exact.
    for (const int64_t axis : reduce.axes) {
      Shape before(node.rank(), 0);
      before[frame[axis]] = 1;
      const Size& size = operand.shape()[axis];
      x = out.pad(x, before, Shape(node.rank(), 0),
                  out.scalarLike(reduce.fn == ReduceFn::Sum ? 0 : 1, x));
      x = out.slice(scan(out, reduce.fn, x, frame[axis], size + 1), frame[axis], size, 1);
    }
  } else if (!axes.empty()) {
    constexpr const char* kOps[] = {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMin",
                                    "ReduceMax"};
    const Value reduced = out.op(kOps[static_cast<int>(reduce.fn)], {x, out.sizes(axes)});
    const auto largest = [&](const Value& y) { return out.op("ReduceMax", {y, out.sizes(axes)}); };
    const bool isExtreme = reduce.fn == ReduceFn::Min || reduce.fn == ReduceFn::Max;
    x = isExtreme ? out.withNanOf(reduced, x, largest) : reduced;
  }
  return {out.cast(x, out.typeOf(node.dtype())), frame};
}

/// Numbers in the same order, with NaN beyond them all; without doubles, equal to an infinity.
Value sortKeys(Translation& out, const Value& x, bool nanIsLargest) {
  if (x.type != out.real()) return out.widened(x);
  const double nanKey = nanIsLargest ? HUGE_VAL : -HUGE_VAL;
  if (!out.dialect.hasDouble) return where(out, isNan(out, x), out.scalarLike(nanKey, x), x);
  const auto wide = [&](double number) {
    return out.cast(out.scalarLike(number, x), Type::Double);
  };
  const Value beyondFloats = out.op("Exp", wide(100));
  const Value keys =
      out.op("Clip", {out.cast(x, Type::Double), out.op("Neg", beyondFloats), beyondFloats});
  return where(out, isNan(out, x), wide(nanKey), keys);
}

/// TopK is stable.
Value firstSorted(Translation& out, const Value& keys, int64_t axis, const Size& count,
                  bool descending) {
  return out.opWithResults({keys.type, Type::Int64}, "TopK", {keys, out.sizes({count})},
                           {{"axis", axis}, {"largest", descending}})[1];
}

Value layerNorm(Translation& out, const LayerNormOp& norm, const Node& node) {
  std::vector<Value> x;
  for (const Node* operand : node.operands()) x.push_back(out.get(*operand));
  const Value one = out.scalarLike(1, x[0]);
  if (norm.centers) {
    if (x.size() == 1) x.push_back(out.op("Expand", {one, out.sizes({node.shape().back()})}));
    return out.op("LayerNormalization", x, {{"epsilon", norm.eps}});
  }
  // In the form that ONNX Runtime fuses.
  const Value squares = out.op("Pow", {x[0], out.scalarLike(2, x[0])});
  const Value mean = out.op("ReduceMean", {squares, out.sizes({-1})});
  Value result =
      out.op("Div", {x[0], out.op("Sqrt", out.op("Add", {mean, out.scalarLike(norm.eps, mean)}))});
  if (x.size() > 1) result = out.op("Mul", {result, x[1]});
  return x.size() > 2 ? out.op("Add", {result, x[2]}) : result;
}

/// Whether a mask could have put -infinity into the value. Overflow aside, nothing else does.
bool mayBeMasked(const Node& value) {
  const Node& source = lookBack(value, [](const Node& node) {
    return node.is<BinaryOp>() && node.as<BinaryOp>()->fn == BinaryFn::Mul &&
           node.operand(1)->constant();
  });
  return !source.is<MatmulOp, Q8<MatmulOp>, DynamicQ8<MatmulOp>, DequantizeOp>();
}

Value softmax(Translation& out, const SoftmaxOp& op, const Node& node) {
  const Value x = out.get(*node.operand(0));
  const auto apply = [&](const Value& scores) {
    return out.op(op.log ? "LogSoftmax" : "Softmax", scores, {{"axis", op.axis}});
  };
  if (!op.safe || !mayBeMasked(*node.operand(0))) return apply(x);
  const Value largest = out.op("ReduceMax", {x, out.sizes({op.axis})});
  const Value hasScore = out.opAs(Type::Bool, "Greater", {largest, out.scalarLike(-HUGE_VAL, x)});
  if (op.log) return where(out, hasScore, apply(x), out.scalarLike(0, x));
  // These two passes take less time than one of Where.
  const Value finite = out.op("Max", {x, out.scalarLike(std::numeric_limits<float>::lowest(), x)});
  return out.op("Mul", {apply(finite), out.cast(hasScore, x.type)});
}

}  // namespace

std::optional<Held> translateReduction(Translation& out, const Node& node) {
  const Frame plain = plainFrame(node.rank());
  if (const auto* op = node.as<ReduceOp>()) return translateReduce(out, *op, node);
  if (const auto* op = node.as<LayerNormOp>()) return Held{layerNorm(out, *op, node), plain};
  if (const auto* op = node.as<SoftmaxOp>()) return Held{softmax(out, *op, node), plain};
  if (!node.is<ScanOp, ArgExtremeOp, ArgSortOp>()) return std::nullopt;

  const Frame frame = out.frameOf(*node.operand(0));
  const Value x = out.get(*node.operand(0), frame);
  if (const auto* op = node.as<ScanOp>()) {
    const Value result = scan(out, op->fn, out.widened(x), frame[op->axis], node.shape()[op->axis]);
    return Held{out.cast(result, x.type), frame};
  }
  if (const auto* op = node.as<ArgExtremeOp>())
    return Held{firstSorted(out, sortKeys(out, x, op->largest), frame[op->axis], 1, op->largest),
                frame};
  const ArgSortOp& sort = *node.as<ArgSortOp>();
  return Held{firstSorted(out, sortKeys(out, x, true), frame[sort.axis], node.shape()[sort.axis],
                          sort.descending),
              frame};
}

}  // namespace q8c::onnx
