#include "runtime/ops/reductions.h"

#include "runtime/ops/checks.h"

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

Result<TensorType> SoftmaxOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectDType(operands, DType::Float32));
  Q8C_TRY(expectAxis(operands[0], axis));
  return operands[0];
}

}  // namespace q8c
