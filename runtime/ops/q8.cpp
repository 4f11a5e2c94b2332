#include "q8c/runtime/ops/q8.h"

#include "support/type_checks.h"

namespace q8c {
namespace {

Status checkParams(const Q8Params& params, OperandTypes operands) {
  const DType second = operands.size() > 1 ? operands[1].dtype : DType::Int8;
  Q8C_TRY(detail::checkQuantization({&params.aScale, 1}, params.aZeroPoint, operands[0].dtype));
  Q8C_TRY(detail::checkQuantization(params.bScales, params.bZeroPoint, second));
  Q8C_TRY(detail::checkQuantization({&params.scale, 1}, params.zeroPoint, params.dtype));
  if (!(params.min <= params.max)) {
    return makeError("the range [{}, {}] is empty", params.min, params.max);
  }
  if (params.dtype != DType::Int8 && params.dtype != DType::Int16 && !isFloat(params.dtype)) {
    return makeError("the result must be int8, int16 or float32, not {}", nameOf(params.dtype));
  }
  return {};
}

/// The types that the float op would see.
Result<std::vector<TensorType>> dequantized(OperandTypes operands) {
  const size_t quantized = std::min<size_t>(operands.size(), 2);
  std::vector<TensorType> types(operands.begin(), operands.end());
  for (size_t i = 0; i < quantized; ++i) {
    if (types[i].dtype != DType::Int16) Q8C_TRY(expectDType(operands.subspan(i, 1), DType::Int8));
    types[i].dtype = DType::Float32;
  }
  return types;
}

}  // namespace

template <class FloatOp>
Result<TensorType> Q8<FloatOp>::infer(OperandTypes operands) const {
  Q8C_TRY(checkParams(params, operands));
  if constexpr (std::is_same_v<FloatOp, BinaryOp>) {
    if (!hasQ8Form(op.fn)) return makeError("{} has no int8 form", nameOf(op.fn));
  }
  const std::vector<TensorType> floats = Q8C_TRY(dequantized(operands));
  TensorType type = Q8C_TRY(op.infer(floats));
  if (params.bScales.size() > 1) {
    if (!std::is_same_v<FloatOp, MatmulOp> && !std::is_same_v<FloatOp, ConvOp>) {
      return makeError("only products take a scale per channel");
    }
    Q8C_TRY(expectSameSize(std::ssize(params.bScales), type.shape.back(), "scales and channels"));
  }
  type.dtype = params.dtype;
  return type;
}

template <class Product>
Result<TensorType> DynamicQ8<Product>::infer(OperandTypes operands) const {
  constexpr bool kIsMatmul = std::is_same_v<Product, MatmulOp>;
  constexpr ScaleSpan kPart = kIsMatmul ? ScaleSpan::Row : ScaleSpan::Image;
  if (aSpan != ScaleSpan::Tensor && aSpan != kPart) {
    return makeError("the scale must be per tensor or per {}, not per {}", nameOf(kPart),
                     nameOf(aSpan));
  }
  Q8C_TRY(rounding().infer(operands.first(1)));
  if (operands[1].dtype == DType::Int16 || product.params.dtype == DType::Int16)
    return makeError("a dynamic product has no int16 form");
  if (rounding().isFine() && !isFloat(operands[1].dtype))
    return makeError("levels beyond int8 need a second operand of float32");
  std::vector<TensorType> quantized(operands.begin(), operands.end());
  quantized[0].dtype = DType::Int8;
  if (kIsMatmul && isFloat(quantized[1].dtype)) quantized[1].dtype = DType::Int8;
  return product.infer(quantized);
}

// Clang 14 would instantiate secondRounding() too, whatever its constraint says.
template Result<TensorType> DynamicQ8<MatmulOp>::infer(OperandTypes operands) const;
template Result<TensorType> DynamicQ8<ConvOp>::infer(OperandTypes operands) const;
template struct Q8<MatmulOp>;
template struct Q8<ConvOp>;
template struct Q8<BinaryOp>;
template struct Q8<AvgPoolOp>;
template struct Q8<AdaptiveAvgPoolOp>;

}  // namespace q8c
