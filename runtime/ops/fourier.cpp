#include "q8c/runtime/ops/fourier.h"

#include "support/type_checks.h"

namespace q8c {

Result<TensorType> FftOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectDType(operands, DType::Float32));
  TensorType type = operands[0];
  const int axis = type.rank() - (kind == FftKind::Real ? 1 : 2);
  Q8C_TRY(expectAxis(type, axis));
  if (type.shape[axis] == 0) return makeError("the signal has no samples");
  if (kind == FftKind::Real) {
    type.shape[axis] = floorDiv(type.shape[axis], 2) + 1;
    type.shape.emplace_back(2);
  }
  Q8C_TRY(expectSameSize(type.shape.back(), 2, "the parts of a complex number"));
  return type;
}

}  // namespace q8c
