#pragma once

#include "importers/aten/value.h"

// What lowerings are written in. Operands may be numbers, and are promoted as in PyTorch. One
// operand at least must stem from the op's arguments, since that is how the graph is found.
// Give a call at most one argument that adds nodes: C++ leaves their order open, and the graph
// must not depend on the compiler.
namespace q8c::importer {

/// Applies an op as it is, without promotion.
Value emit(const Op& op, const Values& operands);

/// torch.result_type().
DType resultType(const Values& operands);
Value cast(const Value& x, DType dtype);

Value unary(UnaryFn fn, const Value& x);
Value binary(BinaryFn fn, const Value& a, const Value& b);
inline Value add(const Value& a, const Value& b) { return binary(BinaryFn::Add, a, b); }
inline Value sub(const Value& a, const Value& b) { return binary(BinaryFn::Sub, a, b); }
inline Value mul(const Value& a, const Value& b) { return binary(BinaryFn::Mul, a, b); }
inline Value div(const Value& a, const Value& b) { return binary(BinaryFn::Div, a, b); }
inline Value minimum(const Value& a, const Value& b) { return binary(BinaryFn::Min, a, b); }
inline Value maximum(const Value& a, const Value& b) { return binary(BinaryFn::Max, a, b); }
inline Value square(const Value& x) { return mul(x, x); }
inline Value toFloat(const Value& x) { return cast(x, DType::Float32); }
Value power(const Value& base, const Value& exponent);
/// x * factor in x's dtype, and simply x for the default factor of 1.
Value scaled(const Value& x, const Value& factor);
/// Either bound may be None.
Value clamp(const Value& x, const Value& low, const Value& high);

Value compare(CompareFn fn, const Value& a, const Value& b);
inline Value equal(const Value& a, const Value& b) { return compare(CompareFn::Equal, a, b); }
inline Value less(const Value& a, const Value& b) { return compare(CompareFn::Less, a, b); }
inline Value lessEqual(const Value& a, const Value& b) {
  return compare(CompareFn::LessEqual, a, b);
}
inline Value isNan(const Value& x) { return compare(CompareFn::NotEqual, x, x); }
inline Value both(const Value& a, const Value& b) { return binary(BinaryFn::And, a, b); }
inline Value either(const Value& a, const Value& b) { return binary(BinaryFn::Or, a, b); }
Value where(const Value& condition, const Value& a, const Value& b);

// Axes count from 0 here; axisOf() converts PyTorch's.
Value reshape(const Value& x, const Shape& shape);
Value expand(const Value& x, const Shape& shape);
Value permute(const Value& x, Ints order);
Value slice(const Value& x, int64_t axis, const Size& start, const Size& count, int64_t step = 1);
Value unsqueeze(const Value& x, int64_t axis);
/// Drops axes of size 1.
Value squeeze(const Value& x, const Ints& axes);
inline Value flatten(const Value& x) { return reshape(x, {elementCount(x.shape())}); }
/// Moves one axis and keeps the order of the others.
Value moveAxis(const Value& x, int64_t from, int64_t to);
/// Joins tensors in their promoted dtype.
Value concat(Values parts, int64_t axis);
Value transpose(const Value& x, int64_t first, int64_t second);
/// Gives a tensor without axes one, since PyTorch lets ops take its dim 0.
inline Value withAxis(const Value& x) { return x.rank() == 0 ? reshape(x, {1}) : x; }
/// Replaces `count` axes from `first` on by others with as many elements.
Value regroup(const Value& x, int64_t first, int64_t count, const Shape& sizes);
/// Joins `count` axes from `first` on into one.
Value mergeAxes(const Value& x, int64_t first, int64_t count);
/// Appends axes of size 1, so that the tensor broadcasts along earlier axes of another.
Value withAxesAfter(const Value& x, int64_t count);
/// Surrounds one axis with a number.
Value padAxis(const Value& x, int64_t axis, const Size& before, const Size& after,
              const Value& fill);
/// The entries of an axis at int64 indices that are known to be in range.
inline Value gather(const Value& x, int64_t axis, const Value& indices) {
  return emit(GatherOp{axis}, {x, indices});
}
/// Keeps the axes, with size 1. They may come in any order.
Value reduce(ReduceFn fn, const Value& x, Ints axes);
/// linalg.vector_norm(), which keeps the axes.
Value vectorNorm(const Value& x, double order, const Ints& axes);

/// The int64 vector 0, 1, ..., count - 1.
Value iota(Builder& builder, const Size& count);
/// iota() down the first axis of a tensor that has `axesAfter` more, all of size 1.
Value iotaBefore(Builder& builder, const Size& count, int64_t axesAfter);
/// A tensor that holds `value`, a number or a tensor that broadcasts.
Value full(Builder& builder, const Shape& shape, const Value& value, DType dtype);
/// A tensor of x's type that holds `value`, a number or a tensor that broadcasts.
Value fullLike(const Value& x, const Value& value);

/// Resolves a `dim` that may count from the end. A tensor without axes has dims 0 and -1.
Result<int64_t> axisOf(int64_t dim, int64_t rank);
Result<Ints> axesOf(const Ints& dims, int64_t rank);
/// 0, 1, ..., rank - 1.
Ints allAxes(int64_t rank);

}  // namespace q8c::importer
