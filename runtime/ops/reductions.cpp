#include "q8c/runtime/ops/reductions.h"

#include "support/type_checks.h"

namespace q8c {

Result<TensorType> ReduceOp::infer(OperandTypes operands) const {
  TensorType type = operands[0];
  const bool selects = fn == ReduceFn::Min || fn == ReduceFn::Max;
  if (fn == ReduceFn::Mean ? !isFloat(type.dtype) : type.dtype == DType::Bool && !selects) {
    return makeError("{} is not defined for {}", nameOf(fn), nameOf(type.dtype));
  }
  int64_t previous = -1;
  for (const int64_t axis : axes) {
    Q8C_TRY(expectAxis(type, axis));
    if (std::exchange(previous, axis) >= axis) return makeError("the axes must ascend");
    if (selects && type.dtype != DType::Bool && type.shape[axis] == 0) {
      return makeError("an empty axis has no {}", nameOf(fn));
    }
    type.shape[axis] = 1;
  }
  return type;
}

Result<TensorType> ScanOp::infer(OperandTypes operands) const {
  if (fn == ReduceFn::Mean) return makeError("there is no running mean");
  Q8C_TRY(ReduceOp{fn}.infer(operands));
  Q8C_TRY(expectAxis(operands[0], axis));
  return operands[0];
}

Result<TensorType> ArgExtremeOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectAxis(operands[0], axis));
  TensorType type{DType::Int64, operands[0].shape};
  if (std::exchange(type.shape[axis], 1) == 0) return makeError("the axis is empty");
  return type;
}

Result<TensorType> ArgSortOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectAxis(operands[0], axis));
  return TensorType{DType::Int64, operands[0].shape};
}

Result<TensorType> LayerNormOp::infer(OperandTypes operands) {
  Q8C_TRY(expectDType(operands, DType::Float32));
  Q8C_TRY(expectAxis(operands[0], 0));
  for (const TensorType& vector : operands.subspan(1)) {
    Q8C_TRY(expectRank(vector, 1));
    Q8C_TRY(expectSameSize(vector.shape[0], operands[0].shape.back(), "parameters and channels"));
  }
  return operands[0];
}

Result<TensorType> SoftmaxOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectDType(operands, DType::Float32));
  Q8C_TRY(expectAxis(operands[0], axis));
  if (log && safe) return makeError("it cannot be both log and safe");
  return operands[0];
}

}  // namespace q8c
