#include "importers/aten/expressions.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <numeric>

namespace q8c::importer {
namespace {

/// Null if an operand has failed.
Builder* builderOf(const Values& operands) {
  Builder* builder = nullptr;
  for (const Value& operand : operands) {
    if (operand.error()) return nullptr;
    if (operand.builder()) builder = operand.builder();
  }
  assert(builder);
  return builder;
}

Value firstFailure(const Values& operands) {
  return *llvm::find_if(operands, [](const Value& operand) { return operand.error(); });
}

Value emitAs(DType dtype, const Op& op, Values operands) {
  Builder* builder = builderOf(operands);
  if (!builder) return firstFailure(operands);
  for (Value& operand : operands) operand = builder->convert(operand, dtype);
  return builder->emit(op, operands);
}

DType promote(DType a, DType b) {
  const auto [narrow, wide] = std::minmax(a, b);
  return narrow == DType::Uint8 && wide == DType::Int8 ? DType::Int16 : wide;
}

int categoryOf(DType dtype) { return isFloat(dtype) ? 2 : static_cast<int>(dtype != DType::Bool); }

}  // namespace

Value emit(const Op& op, const Values& operands) {
  Builder* builder = builderOf(operands);
  return builder ? builder->emit(op, operands) : firstFailure(operands);
}

DType resultType(const Values& operands) {
  // Tensors with axes outrank those without, which outrank numbers. The outranked count only if
  // they are of a higher category. Bool, the start, yields to everything.
  std::array<DType, 3> byRank{DType::Bool, DType::Bool, DType::Bool};
  for (const Value& operand : operands) {
    if (operand.isNone()) continue;
    DType& joint = byRank[operand.number() ? 2 : static_cast<int>(operand.rank() == 0)];
    joint = promote(joint, operand.dtype());
  }
  DType result = DType::Bool;
  for (const DType dtype : byRank) {
    if (categoryOf(dtype) > categoryOf(result)) result = dtype;
  }
  return result;
}

Value cast(const Value& x, DType dtype) {
  return x.error() || x.isNone() ? x : builderOf({x})->convert(x, dtype);
}

Value unary(UnaryFn fn, const Value& x) {
  if (fn == UnaryFn::Sign && x.dtype() == DType::Bool) return x;
  if (fn <= UnaryFn::Not) return emit(UnaryOp{fn}, {x});
  const bool keepsIntegers = fn <= UnaryFn::Trunc;
  if (keepsIntegers && !isFloat(x.dtype())) return x;
  return emitAs(DType::Float32, UnaryOp{fn}, {x});
}

Value binary(BinaryFn fn, const Value& a, const Value& b) {
  const bool needsFloats = fn == BinaryFn::Div || fn == BinaryFn::Atan2;
  const DType dtype = needsFloats ? DType::Float32 : resultType({a, b});
  if (dtype == DType::Bool && fn == BinaryFn::Add) fn = BinaryFn::Or;
  if (dtype == DType::Bool && fn == BinaryFn::Mul) fn = BinaryFn::And;
  return emitAs(dtype, BinaryOp{fn}, {a, b});
}

Value power(const Value& base, const Value& exponent) {
  const DType dtype = resultType({base, exponent});
  const std::optional<double> fixed = exponent.literal();
  if (!fixed || dtype == DType::Bool) return binary(BinaryFn::Pow, base, exponent);
  Value x = cast(base, dtype);
  if (*fixed == 1) return x;
  if (*fixed == 2) return square(x);
  if (*fixed == 3) return mul(square(x), x);
  if (*fixed == 0.5) return unary(UnaryFn::Sqrt, x);
  if (*fixed == -0.5) return unary(UnaryFn::Rsqrt, x);
  if (*fixed < 0 && !isFloat(dtype)) return makeError("integers have no negative powers");
  return binary(BinaryFn::Pow, x, exponent);
}

Value scaled(const Value& x, const Value& factor) {
  if (factor.literal() == 1) return x;
  return emitAs(x.dtype(), BinaryOp{x.dtype() == DType::Bool ? BinaryFn::And : BinaryFn::Mul},
                {x, factor});
}

Value clamp(const Value& x, const Value& low, const Value& high) {
  const DType dtype = resultType({x, low, high});
  const std::optional<double> min = low.isNone() ? -kInfinity : low.literal();
  const std::optional<double> max = high.isNone() ? kInfinity : high.literal();
  if (isFloat(dtype) && min && max && *min <= *max) {
    return emitAs(dtype, ClampOp{static_cast<float>(*min), static_cast<float>(*max)}, {x});
  }
  const Value raised = low.isNone() ? x : emitAs(dtype, BinaryOp{BinaryFn::Max}, {x, low});
  return high.isNone() ? raised : emitAs(dtype, BinaryOp{BinaryFn::Min}, {raised, high});
}

Value compare(CompareFn fn, const Value& a, const Value& b) {
  return emitAs(resultType({a, b}), CompareOp{fn}, {a, b});
}

Value where(const Value& condition, const Value& a, const Value& b) {
  Builder* builder = builderOf({condition, a, b});
  if (!builder) return firstFailure({condition, a, b});
  const DType dtype = resultType({a, b});
  return builder->emit(WhereOp{}, {builder->convert(condition, DType::Bool),
                                   builder->convert(a, dtype), builder->convert(b, dtype)});
}

Value reshape(const Value& x, const Shape& shape) {
  return x.shape() == shape ? x : emit(ReshapeOp{shape}, {x});
}

Value expand(const Value& x, const Shape& shape) {
  return x.shape() == shape ? x : emit(ExpandOp{shape}, {x});
}

Value permute(const Value& x, Ints order) { return emit(PermuteOp{std::move(order)}, {x}); }

Value slice(const Value& x, int64_t axis, const Size& start, const Size& count, int64_t step) {
  return emit(SliceOp{axis, start, count, step}, {x});
}

Value unsqueeze(const Value& x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + std::clamp<int64_t>(axis, 0, x.rank()), 1);
  return reshape(x, shape);
}

Value squeeze(const Value& x, const Ints& axes) {
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!llvm::is_contained(axes, axis)) shape.push_back(x.size(axis));
  }
  return reshape(x, shape);
}

Value moveAxis(const Value& x, int64_t from, int64_t to) {
  if (x.error() || from == to) return x;
  Ints order = allAxes(x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return permute(x, order);
}

Value concat(Values parts, int64_t axis) {
  const DType dtype = resultType(parts);
  return emitAs(dtype, ConcatOp{axis}, std::move(parts));
}

Value transpose(const Value& x, int64_t first, int64_t second) {
  if (x.error() || first == second) return x;
  Ints order = allAxes(x.rank());
  std::swap(order[first], order[second]);
  return permute(x, order);
}

Value regroup(const Value& x, int64_t first, int64_t count, const Shape& sizes) {
  if (x.error()) return x;
  Shape shape = x.shape();
  const auto place = shape.erase(shape.begin() + first, shape.begin() + first + count);
  shape.insert(place, sizes.begin(), sizes.end());
  return reshape(x, shape);
}

Value mergeAxes(const Value& x, int64_t first, int64_t count) {
  if (x.error()) return x;
  const Shape shape = x.shape();
  return regroup(x, first, count, {elementCount(std::span(shape).subspan(first, count))});
}

Value withAxesAfter(const Value& x, int64_t count) {
  return regroup(x, x.rank(), 0, Shape(count, 1));
}

Value padAxis(const Value& x, int64_t axis, const Size& before, const Size& after,
              const Value& fill) {
  if (x.error() || (before == 0 && after == 0)) return x;
  PadOp pad{Shape(x.rank()), Shape(x.rank())};
  pad.before[axis] = before;
  pad.after[axis] = after;
  return emitAs(x.dtype(), pad, {x, fill});
}

Value reduce(ReduceFn fn, const Value& x, Ints axes) {
  std::sort(axes.begin(), axes.end());
  return emit(ReduceOp{fn, std::move(axes)}, {x});
}

Value vectorNorm(const Value& x, double order, const Ints& axes) {
  if (order == 0) return reduce(ReduceFn::Sum, toFloat(cast(x, DType::Bool)), axes);
  const Value magnitude = order == 2 ? x : unary(UnaryFn::Abs, x);
  if (std::isinf(order)) return reduce(order > 0 ? ReduceFn::Max : ReduceFn::Min, magnitude, axes);
  return power(reduce(ReduceFn::Sum, power(magnitude, order), axes), 1 / order);
}

Value iota(Builder& builder, const Size& count) { return builder.emit(IotaOp{0, count}, {}); }

Value iotaBefore(Builder& builder, const Size& count, int64_t axesAfter) {
  return withAxesAfter(iota(builder, count), axesAfter);
}

Value full(Builder& builder, const Shape& shape, const Value& value, DType dtype) {
  return expand(builder.convert(value, dtype), shape);
}

Value fullLike(const Value& x, const Value& value) {
  Builder* builder = builderOf({x, value});
  return builder ? full(*builder, x.shape(), value, x.dtype()) : firstFailure({x, value});
}

Result<int64_t> axisOf(int64_t dim, int64_t rank) {
  const int64_t count = std::max<int64_t>(rank, 1);
  if (dim < -count || dim >= count) {
    return makeError("dim {} is out of range: expected {} to {}", dim, -count, count - 1);
  }
  return dim < 0 ? dim + count : dim;
}

Result<Ints> axesOf(const Ints& dims, int64_t rank) {
  Ints axes;
  for (const int64_t dim : dims) {
    const int64_t axis = Q8C_TRY(axisOf(dim, rank));
    if (llvm::is_contained(axes, axis)) return makeError("dim {} is named twice", axis);
    axes.push_back(axis);
  }
  return axes;
}

Ints allAxes(int64_t rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace q8c::importer
