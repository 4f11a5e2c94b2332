#include "importers/aten/indices.h"

#include "support/type_checks.h"

namespace q8c::importer {

Size wrapIndex(const Size& index, const Size& size) {
  return index - size * max(min(index, 0), -1);
}

Result<SliceOp> sliceOf(const Value& x, int64_t axis, const Value& start, const Value& end,
                        int64_t step) {
  if (step < 1) return makeError("the step must be positive");
  const Size size = x.size(axis);
  const auto bound = [&](const Value& index, const Size& fallback) {
    return index.isNone() ? fallback : min(max(wrapIndex(*index.integer(), size), 0), size);
  };
  const Size first = bound(start, 0);
  return SliceOp{axis, first, ceilDiv(max(bound(end, size) - first, 0), step), step};
}

Value select(const Value& x, int64_t axis, const Size& index) {
  return squeeze(slice(x, axis, wrapIndex(index, x.size(axis)), 1), {axis});
}

Value checkedIndices(const Value& indices, const Size& size, bool wraps) {
  if (indices.error()) return indices;
  if (indices.isNone() || isFloat(indices.dtype()) || indices.dtype() == DType::Bool) {
    return makeError("indices must be integers, not {}", nameOf(indices.dtype()));
  }
  return emit(IndexOp{size, wraps}, {cast(indices, DType::Int64)});
}

Value positionsOf(const Value& x) {
  return x.error() ? x : reshape(iota(*x.builder(), elementCount(x.shape())), x.shape());
}

Value positionsAlong(const Value& x, int64_t axis, const Value& indices) {
  if (x.rank() != indices.rank()) return makeError("the index must have as many axes as the input");
  Value positions = checkedIndices(indices, x.size(axis), false);
  Value offsets;
  Size stride = 1;
  for (int64_t other = x.rank() - 1; other >= 0; --other) {
    if (other == axis) {
      positions = scaled(positions, stride);
    } else if (provablyLess(x.size(other), indices.size(other))) {
      return makeError("the index is larger than the input on axis {}", other);
    } else if (indices.size(other) != 1) {
      const Value steps =
          scaled(iotaBefore(*x.builder(), indices.size(other), x.rank() - 1 - other), stride);
      offsets = offsets.isNone() ? steps : add(offsets, steps);
    }
    stride = stride * x.size(other);
  }
  return offsets.isNone() ? positions : add(positions, offsets);
}

Value nonzeroPositions(const Value& x) {
  if (x.error()) return x;
  const Value mask = cast(x, DType::Bool);
  return emit(NonzeroOp{Q8C_TRY(x.builder()->countOf(mask))}, {flatten(mask)});
}

Values unravel(const Value& positions, const Shape& shape) {
  Values indices;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Size stride = max(elementCount(std::span(shape).subspan(axis + 1)), 1);
    const Value whole = stride == 1 ? positions : binary(BinaryFn::FloorDiv, positions, stride);
    indices.push_back(axis == 0 ? whole : binary(BinaryFn::Remainder, whole, max(shape[axis], 1)));
  }
  return indices;
}

Value indexed(const Value& x, const Values& indices) {
  if (x.error()) return x;
  if (std::ssize(indices) > x.rank()) return makeError("there are more indices than axes");
  const auto mask = llvm::find_if(
      indices, [](const Value& index) { return index.node() && index.dtype() <= DType::Uint8; });
  if (mask != indices.end()) {
    // The axes that a mask covers become one, which its positions index.
    const int64_t axis = mask - indices.begin();
    if (mask->rank() == 0 || axis + mask->rank() > x.rank())
      return makeError("the mask's axes are not the tensor's");
    for (int64_t i = 0; i < mask->rank(); ++i)
      Q8C_TRY(expectSameSize(mask->size(i), x.size(axis + i), "the mask and the tensor"));
    Values plain = indices;
    plain[axis] = nonzeroPositions(*mask);
    return indexed(mergeAxes(x, axis, mask->rank()), plain);
  }
  Ints chosen;
  Ints others;
  Value joint;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axis >= std::ssize(indices) || indices[axis].isNone()) {
      others.push_back(axis);
      continue;
    }
    chosen.push_back(axis);
    const Value index = checkedIndices(indices[axis], x.size(axis), true);
    joint = joint.isNone() ? index : add(scaled(joint, x.size(axis)), index);
  }
  if (chosen.empty()) return x;
  const int64_t count = std::ssize(chosen);
  if (chosen.back() - chosen[0] < count)
    return gather(mergeAxes(x, chosen[0], count), chosen[0], joint);
  // As in NumPy, indices that are apart put their axes first.
  chosen.insert(chosen.end(), others.begin(), others.end());
  return gather(mergeAxes(permute(x, chosen), 0, count), 0, joint);
}

Value diagonal(const Value& x, int64_t offset, int64_t dim1, int64_t dim2) {
  if (x.error()) return x;
  const Ints axes = Q8C_TRY(axesOf({dim1, dim2}, x.rank()));
  Ints order = allAxes(x.rank());
  std::erase_if(order, [&](int64_t axis) { return axis == axes[0] || axis == axes[1]; });
  order.insert(order.end(), axes.begin(), axes.end());
  const Size columns = x.size(axes[1]);
  const Size firstRow = max(Size(offset) * -1, 0);
  const Size firstColumn = max(offset, 0);
  const Size count = max(min(x.size(axes[0]) - firstRow, columns - firstColumn), 0);
  const Value flat = mergeAxes(permute(x, order), x.rank() - 2, 2);
  const Value positions =
      add(mul(iota(*x.builder(), count), columns + 1), firstRow * columns + firstColumn);
  return gather(flat, x.rank() - 2, positions).withLayout({});
}

Value strided(const Value& storage, const Shape& shape, const Shape& strides, const Size& offset) {
  if (storage.error()) return storage;
  Builder& builder = *storage.builder();
  bool isDense = offset == 0 && elementCount(shape) == storage.size(0);
  Value positions = builder.convert(offset, DType::Int64);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    isDense = isDense && (shape[axis] == 1 ||
                          strides[axis] == elementCount(std::span(shape).subspan(axis + 1)));
    positions =
        add(positions,
            scaled(iotaBefore(builder, shape[axis], std::ssize(shape) - 1 - axis), strides[axis]));
  }
  return (isDense ? reshape(storage, shape) : gather(storage, 0, positions)).withLayout({});
}

Value windowIndices(Builder& builder, const Size& count, const Size& taps, int64_t stride,
                    int64_t dilation) {
  const Value starts = scaled(iotaBefore(builder, count, 1), stride);
  return add(starts, scaled(iota(builder, taps), dilation));
}

Value scatter(ScatterFn fn, const Value& base, const Value& positions, const Value& values) {
  if (base.error() || positions.error()) return base.error() ? base : positions;
  if (base.dtype() == DType::Bool && fn == ScatterFn::Add) fn = ScatterFn::Max;
  if (base.dtype() == DType::Bool && fn == ScatterFn::Mul) fn = ScatterFn::Min;
  return emit(ScatterOp{fn},
              {base, positions, full(*base.builder(), positions.shape(), values, base.dtype())});
}

}  // namespace q8c::importer
