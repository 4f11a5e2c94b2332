#include "q8c/runtime/ops/quantization.h"

#include <cmath>

#include "support/type_checks.h"

namespace q8c {

Status detail::checkQuantization(std::span<const float> scales, int64_t zeroPoint, DType levels) {
  if (scales.empty()) return makeError("there is no scale");
  for (const float scale : scales) {
    if (!std::isnormal(scale) || scale < 0) return makeError("a scale cannot be {}", scale);
  }
  const QuantizeOp all = QuantizeOp::to(levels, 1, 0);
  if (zeroPoint < all.min || zeroPoint > all.max)
    return makeError("the zero point {} is outside {}", zeroPoint, nameOf(all.dtype()));
  return {};
}

Result<TensorType> QuantizeOp::infer(OperandTypes operands) const {
  Q8C_TRY(expectDType(operands, DType::Float32));
  Q8C_TRY(detail::checkQuantization({&scale, 1}, zeroPoint, dtype()));
  if (min < INT16_MIN || max < min || max > INT16_MAX) {
    return makeError("[{}, {}] is not a range within int16", min, max);
  }
  return TensorType{dtype(), operands[0].shape};
}

int16_t QuantizeOp::levelOf(float x) const {
  const float level = std::nearbyint(x * (1.0F / scale)) + static_cast<float>(zeroPoint);
  if (!(level > static_cast<float>(min))) return static_cast<int16_t>(min);
  return static_cast<int16_t>(std::min(level, static_cast<float>(max)));
}

Result<TensorType> DequantizeOp::infer(OperandTypes operands) const {
  if (operands[0].dtype != DType::Int16 || !isPerTensor())
    Q8C_TRY(expectDType(operands, DType::Int8));
  Q8C_TRY(detail::checkQuantization(scales, zeroPoint, operands[0].dtype));
  if (!isPerTensor()) {
    Q8C_TRY(expectAxis(operands[0], axis));
    Q8C_TRY(expectSameSize(std::ssize(scales), operands[0].shape[axis], "scales and channels"));
  }
  return TensorType{DType::Float32, operands[0].shape};
}

Result<TensorType> DynamicRoundOp::infer(OperandTypes operands) const {
  const bool mayBeFine = (span == ScaleSpan::Row || span == ScaleSpan::Column) && min >= kFineMin &&
                         min < 0 && max <= kFineMax;
  if (max < min || (isFine() && !mayBeFine))
    return makeError("[{}, {}] is not a range within int8", min, max);
  Q8C_TRY(QuantizeOp{.scale = eps, .min = min, .max = max}.infer(operands));
  if (min == max) return makeError("the range needs more than one level");
  if (symmetric && (min >= 0 || max <= 0)) {
    return makeError("a symmetric range needs levels on both sides of 0, not [{}, {}]", min, max);
  }
  if (isByBlocks(span) && !(symmetric && min == -INT8_MAX && max == INT8_MAX))
    return makeError("blocks are symmetric, from -127 to 127");
  if (span == ScaleSpan::MixedBlock &&
      (operands[0].rank() == 0 || mod(operands[0].shape.back(), kBlockLength) != 0))
    return makeError("only whole blocks can be mixed");
  if (span == ScaleSpan::Column && operands[0].rank() < 2) {
    return makeError("a scale per column needs at least 2 axes");
  }
  if (span != ScaleSpan::Tensor && operands[0].rank() == 0) {
    return makeError("a scale per {} needs an axis", nameOf(span));
  }
  return operands[0];
}

Result<TensorType> LookupOp::infer(OperandTypes operands) {
  Q8C_TRY(expectDType(operands.first(1), DType::Int8));
  const TensorType& table = operands[1];
  if (table.shape != Shape{256} || (table.dtype != DType::Int8 && !isFloat(table.dtype))) {
    return makeError("the table must be int8[256] or float32[256], not {}", table.str());
  }
  return TensorType{table.dtype, operands[0].shape};
}

}  // namespace q8c
