#include "q8c/runtime/ops/caches.h"

#include "support/type_checks.h"

namespace q8c {
namespace {

/// That of the floats which a cache holds, packed or not.
Result<Size> widthOfRows(const TensorType& cache) {
  if (isFloat(cache.dtype)) return cache.shape.back();
  Size width = (cache.shape.back() - 1) * 4;
  if (cache.dtype == DType::Int32 && PackRowsOp::takes(width)) return width;
  return makeError("{} holds neither floats nor packed rows", cache.str());
}

/// Its last axis must be whole.
Status expectBroadcastsTo(const TensorType& type, const Shape& shape) {
  if (type.rank() == 0 || type.shape.size() > shape.size())
    return makeError("{} needs from 1 to {} axes", type.str(), shape.size());
  for (size_t back = 1; back <= type.shape.size(); ++back) {
    const Size& size = type.shape[type.shape.size() - back];
    if (back == 1 || size != 1) Q8C_TRY(expectSameSize(size, shape[shape.size() - back], "sizes"));
  }
  return {};
}

}  // namespace

Result<TensorType> PackRowsOp::infer(OperandTypes operands) {
  Q8C_TRY(rounding().infer(operands));
  TensorType type{DType::Int32, operands[0].shape};
  if (!takes(type.shape.back())) return makeError("rows must be a multiple of 16, up to 512");
  type.shape.back() = wordsFor(type.shape.back().value());
  return type;
}

Result<TensorType> CachedAttentionOp::infer(OperandTypes operands) const {
  if (operands.size() < addendOperand() || operands.size() > addendOperand() + 1)
    return makeError("it needs {} operands, and may take an addend", addendOperand());
  Q8C_TRY(expectDType(operands.first(1), DType::Float32));
  const Shape& queries = operands[0].shape;
  const Shape& keys = operands[1].shape;
  for (const TensorType& operand : operands.first(3)) {
    Q8C_TRY(expectRank(operand, 4));
    Q8C_TRY(expectSameSize(operand.shape[0], queries[0], "batches"));
  }
  Q8C_TRY(expectSameSize(keys[1], operands[2].shape[1], "heads"));
  Q8C_TRY(expectSameSize(keys[2], operands[2].shape[2], "keys and values"));
  if (!keys[1].isConstant() || keys[1].value() < 1 || mod(queries[1], keys[1]) != 0)
    return makeError("the keys' heads must be fixed, and divide the queries'");
  Q8C_TRY(expectSameSize(Q8C_TRY(widthOfRows(operands[1])), queries[3], "widths"));
  for (size_t term = 3; term < operands.size(); ++term) {
    Q8C_TRY(expectDType(operands.subspan(term, 1),
                        term < addendOperand() ? DType::Bool : DType::Float32));
    Q8C_TRY(expectBroadcastsTo(operands[term], {queries[0], queries[1], queries[2], keys[2]}));
  }
  const Size width = Q8C_TRY(widthOfRows(operands[2]));
  return TensorType{DType::Float32, {queries[0], queries[1], queries[2], width}};
}

Result<TensorType> RotaryOp::infer(OperandTypes operands) {
  Q8C_TRY(expectDType(operands, DType::Float32));
  Q8C_TRY(expectBroadcastsTo(operands[1], operands[0].shape));
  if (operands[1] != operands[2]) return makeError("the cosines and sines must have one shape");
  if (mod(operands[0].shape.back(), 2) != 0) return makeError("the last axis must be even");
  return operands[0];
}

}  // namespace q8c
