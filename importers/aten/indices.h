#pragma once

#include "importers/aten/expressions.h"

// PyTorch's ways of choosing elements. Ops that write apply them to positionsOf() a tensor.
namespace q8c::importer {

/// Counts a negative index from the end, even one whose sign only a run knows.
Size wrapIndex(const Size& index, const Size& size);

/// The entries that Python's start:end:step takes of an axis. Either bound may be None.
Result<SliceOp> sliceOf(const Value& x, int64_t axis, const Value& start, const Value& end,
                        int64_t step);
Value select(const Value& x, int64_t axis, const Size& index);

/// The model's own indices as int64 counted from 0. One outside of `size` fails the call.
Value checkedIndices(const Value& indices, const Size& size, bool wraps);

/// Each element's place in row-major order.
Value positionsOf(const Value& x);
/// The positions in x that gather() and scatter() mean by `indices` along an axis.
Value positionsAlong(const Value& x, int64_t axis, const Value& indices);
/// The flat positions of a tensor's elements that are not zero.
Value nonzeroPositions(const Value& x);
/// For each axis of the shape, the indices of these flat positions.
Values unravel(const Value& positions, const Shape& shape);
/// x[indices], for integer tensors, masks and None.
Value indexed(const Value& x, const Values& indices);
/// As a view, with the diagonal on the last axis.
Value diagonal(const Value& x, int64_t offset, int64_t dim1, int64_t dim2);

/// as_strided() of a vector.
Value strided(const Value& storage, const Shape& shape, const Shape& strides, const Size& offset);

/// The indices [count, taps] of windows that slide along an axis.
Value windowIndices(Builder& builder, const Size& count, const Size& taps, int64_t stride,
                    int64_t dilation);

/// A copy of `base` with `values`, which broadcast to `positions`, combined into it.
Value scatter(ScatterFn fn, const Value& base, const Value& positions, const Value& values);

}  // namespace q8c::importer
