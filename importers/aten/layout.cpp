#include "importers/aten/layout.h"

namespace q8c::importer {
namespace {

/// Strides come from the file, so their products must not overflow.
int64_t times(int64_t a, int64_t b) { return (Size(a) * b).value(); }

/// A reshape is a view if it only regroups axes within runs that are evenly spaced in memory.
std::optional<Dims> reshapedStrides(const Dims& from, const Dims& strides, const Dims& to) {
  Dims result = contiguousStrides(to);
  if (from.elements() <= 1) return result;
  int source = from.rank();
  int64_t step = 1;
  int64_t available = 1;
  for (int axis = to.rank() - 1; axis >= 0; --axis) {
    while (to[axis] != 0 && available % to[axis] != 0) {
      if (--source < 0) return std::nullopt;
      if (from[source] == 1) continue;
      if (available == 1) step = strides[source];
      if (strides[source] != times(step, available)) return std::nullopt;
      available *= from[source];
    }
    result[axis] = step;
    step = times(step, to[axis]);
    available /= std::max<int64_t>(to[axis], 1);
  }
  return result;
}

Dims expandedStrides(const Dims& from, const Dims& strides, const Dims& to) {
  Dims result;
  for (int axis = 0; axis < to.rank(); ++axis) {
    const int source = axis - (to.rank() - from.rank());
    result.append(source >= 0 && from[source] == to[axis] ? strides[source] : 0);
  }
  return result;
}

}  // namespace

Dims contiguousStrides(const Dims& dims) {
  Dims strides;
  for (int axis = 0; axis < dims.rank(); ++axis) {
    strides.append(dims.product(axis + 1, dims.rank()));
  }
  return strides;
}

Layout layoutAfter(const Op& op, const Dims& operandDims, const Layout& operand,
                   const Dims& resultDims) {
  if (op.as<CastOp>()) return {.isCopy = true};
  if (operand.isCopy || !operand.strides) return operand;
  Dims strides = *operand.strides;
  if (op.as<ReshapeOp>()) {
    const std::optional<Dims> reshaped = reshapedStrides(operandDims, strides, resultDims);
    return {reshaped, !reshaped};
  }
  if (op.as<ExpandOp>()) return {expandedStrides(operandDims, strides, resultDims)};
  if (const auto* permute = op.as<PermuteOp>()) {
    for (int axis = 0; axis < strides.rank(); ++axis) {
      strides[axis] = (*operand.strides)[permute->order[axis]];
    }
    return {strides};
  }
  if (const auto* slice = op.as<SliceOp>()) {
    strides[slice->axis] = times(strides[slice->axis], slice->step);
    return {strides};
  }
  return {};
}

bool isContiguous(const Dims& dims, const Dims& strides, const Ints& order) {
  int64_t expected = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (dims[*axis] != 1 && strides[*axis] != expected) return dims.elements() == 0;
    expected *= dims[*axis];
  }
  return true;
}

}  // namespace q8c::importer
