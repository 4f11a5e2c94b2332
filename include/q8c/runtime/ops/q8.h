#pragma once

#include "q8c/runtime/ops/elementwise.h"
#include "q8c/runtime/ops/matmul.h"
#include "q8c/runtime/ops/quantization.h"
#include "q8c/runtime/ops/windows.h"

#pragma GCC visibility push(default)

namespace q8c {

/// How a q8 op reads its operands a and b, and how it writes its result. Unless it is dynamic, each
/// of the three may be int16 in place of int8.
struct Q8Params {
  float aScale = 1;
  int64_t aZeroPoint = 0;
  /// One scale, or for a product one per output channel. Unused by ops with one operand.
  Floats bScales = {1};
  int64_t bZeroPoint = 0;
  /// The fused activation, in real numbers.
  float min = -kInfinity;
  float max = kInfinity;
  /// Int8 or Int16, quantized with `scale` and `zeroPoint`, or Float32.
  DType dtype = DType::Float32;
  float scale = 1;
  int64_t zeroPoint = 0;
  Q8C_FIELDS(aScale, aZeroPoint, bScales, bZeroPoint, min, max, dtype, scale, zeroPoint)
};

/// dequantize -> FloatOp -> clamp -> quantize in one step, with exact integer sums, and within
/// one quantization step of that sequence. A bias stays float32, so it cannot overflow.
template <class FloatOp>
struct Q8 {
  static const std::string_view kName;
  static constexpr Arity kArity = FloatOp::kArity;
  FloatOp op{};
  Q8Params params{};
  Q8C_FIELDS(op, params)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

template <>
inline constexpr std::string_view Q8<MatmulOp>::kName = "q8.matmul";
template <>
inline constexpr std::string_view Q8<ConvOp>::kName = "q8.conv";
/// Add, Sub or Mul.
template <>
inline constexpr std::string_view Q8<BinaryOp>::kName = "q8.binary";
template <>
inline constexpr std::string_view Q8<AvgPoolOp>::kName = "q8.avg_pool";
template <>
inline constexpr std::string_view Q8<AdaptiveAvgPoolOp>::kName = "q8.adaptive_avg_pool";

/// A q8 product whose first operand is float32, and is quantized in each call as `rounding` says.
/// The product's own aScale and aZeroPoint are unused. A matmul's second operand may be float32
/// too: it is then quantized as `secondRounding` says, and bScales and bZeroPoint are unused.
/// Only then may the levels be finer than int8.
template <class Product>
struct DynamicQ8 {
  static const std::string_view kName;
  static constexpr Arity kArity = Product::kArity;
  Q8<Product> product{};
  int64_t aMin = -128;
  int64_t aMax = 127;
  float aEps = 0x1p-23F;
  /// Tensor, or else Row for a matmul and Image for a convolution.
  ScaleSpan aSpan = ScaleSpan::Tensor;
  bool aSymmetric = false;
  Q8C_FIELDS(product, aMin, aMax, aEps, aSpan, aSymmetric)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;

  [[nodiscard]] DynamicRoundOp rounding() const { return {aMin, aMax, aEps, aSpan, aSymmetric}; }
  /// One scale for each output column of each matrix.
  [[nodiscard]] DynamicRoundOp secondRounding() const requires std::is_same_v<Product, MatmulOp> {
    const int64_t most = rounding().isFine() ? 511 : 127;
    return {-most, most, aEps, product.op.transposeB ? ScaleSpan::Row : ScaleSpan::Column, true};
  }
};

template <>
inline constexpr std::string_view DynamicQ8<MatmulOp>::kName = "q8.dynamic_matmul";
template <>
inline constexpr std::string_view DynamicQ8<ConvOp>::kName = "q8.dynamic_conv";

constexpr bool hasQ8Form(BinaryFn fn) {
  return fn == BinaryFn::Add || fn == BinaryFn::Sub || fn == BinaryFn::Mul;
}

}  // namespace q8c

#pragma GCC visibility pop
