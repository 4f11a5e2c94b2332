#include "q8c/runtime/ops/movement.h"

#include "support/type_checks.h"

namespace q8c {

Result<TensorType> ReshapeOp::infer(OperandTypes operands) const {
  if (provablyDiffer(elementCount(shape), elementCount(operands[0].shape))) {
    return makeError("{} cannot take the shape {}", operands[0].str(), toString(shape));
  }
  return TensorType{operands[0].dtype, shape};
}

Result<TensorType> PermuteOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectRank(operands[0], static_cast<int>(order.size())));
  TensorType type{operands[0].dtype, {}};
  for (const int64_t axis : order) {
    Q8C_TRY(expectAxis(operands[0], axis));
    if (std::count(order.begin(), order.end(), axis) > 1) {
      return makeError("axis {} is named twice", axis);
    }
    type.shape.push_back(operands[0].shape[axis]);
  }
  return type;
}

PermuteOp PermuteOp::inverse() const {
  PermuteOp undo{Ints(order.size())};
  for (size_t i = 0; i < order.size(); ++i) undo.order[order[i]] = static_cast<int64_t>(i);
  return undo;
}

Result<TensorType> ExpandOp::infer(OperandTypes operands) const {
  TensorType type{operands[0].dtype, shape};
  const Result<Shape> joint = broadcastShapes(operands[0].shape, shape);
  if (!joint.ok() || !mayBeEqual(type, {type.dtype, *joint})) {
    return makeError("{} does not expand to {}", operands[0].str(), toString(shape));
  }
  return type;
}

Result<TensorType> SliceOp::infer(OperandTypes operands) const {
  TensorType type = operands[0];
  Q8C_TRY(expectAxis(type, axis));
  const Size& size = type.shape[axis];
  const auto outside = [&](const Size& i) {
    return provablyLess(i, 0) || provablyLess(size - 1, i);
  };
  if (step == 0 || step < -kMaxElements || step > kMaxElements) {
    return makeError("the step cannot be {}", step);
  }
  if (provablyLess(0, count) && (outside(start) || outside(start + (count - 1) * step))) {
    return makeError("{} entries from {} do not lie within axis {} of {}", count.str(), start.str(),
                     axis, type.str());
  }
  type.shape[axis] = count;
  return type;
}

Result<TensorType> ConcatOp::infer(OperandTypes operands) const {
  TensorType type = operands[0];
  Q8C_TRY(expectAxis(type, axis));
  Size total = 0;
  for (const TensorType& part : operands) {
    Q8C_TRY(expectRank(part, type.rank()));
    type.shape[axis] = part.shape[axis];
    if (!mayBeEqual(type, part)) {
      return makeError("{} and {} do not join on axis {}", operands[0].str(), part.str(), axis);
    }
    total = total + part.shape[axis];
  }
  type.shape[axis] = total;
  return type;
}

Result<TensorType> IotaOp::infer(OperandTypes /*operands*/) const {
  return TensorType{DType::Int64, {count}};
}

Result<TensorType> PadOp::infer(OperandTypes operands) const {
  TensorType type = operands[0];
  Q8C_TRY(expectDType(operands, type.dtype));
  Q8C_TRY(expectRank(operands[1], 0));
  if (before.size() != type.shape.size() || after.size() != type.shape.size()) {
    return makeError("before and after need a size for each axis of {}", type.str());
  }
  for (size_t axis = 0; axis < before.size(); ++axis) {
    if (provablyLess(before[axis], 0) || provablyLess(after[axis], 0)) {
      return makeError("padding cannot be negative");
    }
    type.shape[axis] = before[axis] + type.shape[axis] + after[axis];
  }
  return type;
}

}  // namespace q8c
