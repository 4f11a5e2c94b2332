#include "q8c/runtime/ops/assertion.h"

#include "support/type_checks.h"

namespace q8c {

Result<TensorType> AssertOp::infer(OperandTypes operands) {
  Q8C_TRY(expectDType(operands, DType::Bool));
  return TensorType{DType::Bool, {}};
}

}  // namespace q8c
