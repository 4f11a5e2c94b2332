#include "q8c/runtime/ops/indexing.h"

#include "q8c/runtime/ops/quantization.h"
#include "support/type_checks.h"

namespace q8c {

Result<TensorType> IndexOp::infer(OperandTypes operands) {
  Q8C_TRY(expectDType(operands, DType::Int64));
  return operands[0];
}

Result<TensorType> GatherOp::infer(OperandTypes operands) const {
  TensorType type = operands[0];
  Q8C_TRY(expectAxis(type, axis));
  Q8C_TRY(expectDType(operands.subspan(1), DType::Int64));
  const Shape& indices = operands[1].shape;
  type.shape.insert(type.shape.erase(type.shape.begin() + axis), indices.begin(), indices.end());
  return type;
}

Result<TensorType> ScatterOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectDType(operands.subspan(1, 1), DType::Int64));
  if (!mayBeEqual(operands[2], {operands[0].dtype, operands[1].shape})) {
    return makeError("values {} do not match the base {} and the positions {}", operands[2].str(),
                     operands[0].str(), operands[1].str());
  }
  if (operands[0].dtype == DType::Bool && (fn == ScatterFn::Add || fn == ScatterFn::Mul)) {
    return makeError("{} is not defined for bool", nameOf(fn));
  }
  if (elementCount(operands[0].shape) == 0 && provablyLess(0, elementCount(operands[1].shape))) {
    return makeError("an empty tensor has no positions");
  }
  return operands[0];
}

Result<TensorType> NonzeroOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectDType(operands, DType::Bool));
  Q8C_TRY(expectRank(operands[0], 1));
  return TensorType{DType::Int64, {count}};
}

Result<TensorType> Q8EmbeddingOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectRank(operands[0], 2));
  const DequantizeOp dequantize{scales, zeroPoint, 0};
  const TensorType table = Q8C_TRY(dequantize.infer(operands.first(1)));
  return GatherOp{0}.infer(std::array{table, operands[1]});
}

}  // namespace q8c
