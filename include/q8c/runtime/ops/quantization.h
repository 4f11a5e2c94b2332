#pragma once

#include "q8c/runtime/ops/fields.h"

#pragma GCC visibility push(default)

namespace q8c {

/// PT2E's clamp(round_half_even(x * (1 / scale)) + zeroPoint, min, max), from float32 to int8, or
/// to int16 if the levels need it. NaN or infinity fails the call, wherever floats become levels.
struct QuantizeOp {
  static constexpr std::string_view kName = "quantize";
  static constexpr Arity kArity{1};
  float scale = 1;
  int64_t zeroPoint = 0;
  int64_t min = -128;
  int64_t max = 127;
  Q8C_FIELDS(scale, zeroPoint, min, max)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;

  bool operator==(const QuantizeOp& other) const = default;

  [[nodiscard]] DType dtype() const {
    return min >= INT8_MIN && max <= INT8_MAX ? DType::Int8 : DType::Int16;
  }
  /// With all the levels of int8 or int16.
  static QuantizeOp to(DType dtype, float scale, int64_t zeroPoint) {
    return dtype == DType::Int16 ? QuantizeOp{scale, zeroPoint, INT16_MIN, INT16_MAX}
                                 : QuantizeOp{scale, zeroPoint};
  }
  /// The definition that every kernel equals bit for bit. NaN gives `min`.
  [[nodiscard]] int16_t levelOf(float x) const;
  /// The same for levels within int8.
  [[nodiscard]] int8_t apply(float x) const { return static_cast<int8_t>(levelOf(x)); }
  [[nodiscard]] float realOf(int64_t level) const {
    return static_cast<float>(level - zeroPoint) * scale;
  }
};

/// (q - zeroPoint) * scale, to float32. Int8 may have a scale for each entry of `axis`, and int16
/// has one.
struct DequantizeOp {
  static constexpr std::string_view kName = "dequantize";
  static constexpr Arity kArity{1};
  Floats scales = {1};
  int64_t zeroPoint = 0;
  int64_t axis = 0;
  Q8C_FIELDS(scales, zeroPoint, axis)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;

  [[nodiscard]] bool isPerTensor() const { return scales.size() == 1; }
};

/// Which elements share a scale: all; each entry of the first axis; each run along the last axis;
/// each column of each matrix; each kBlockLength elements of a row; the same, rounded after
/// mixBlock() and then mixed back.
Q8C_NAMED_ENUM(ScaleSpan, Tensor, Image, Row, Column, Block, MixedBlock)

constexpr int64_t kBlockLength = 32;

constexpr bool isByBlocks(ScaleSpan span) {
  return span == ScaleSpan::Block || span == ScaleSpan::MixedBlock;
}

/// PT2E's dynamic quantization, from float32 to float32: choose_qparams on each span in each call,
/// then quantize and dequantize. A span whose range is not finite becomes NaN, except that a whole
/// Tensor fails the call.
struct DynamicRoundOp {
  static constexpr std::string_view kName = "dynamic_round";
  static constexpr Arity kArity{1};
  int64_t min = -128;
  int64_t max = 127;
  /// The smallest scale.
  float eps = 0x1p-23F;
  ScaleSpan span = ScaleSpan::Tensor;
  /// The zero point is 0, and the scale is the largest magnitude over (max - min) / 2.
  bool symmetric = false;
  Q8C_FIELDS(min, max, eps, span, symmetric)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;

  bool operator==(const DynamicRoundOp& other) const = default;

  /// Rows and columns may have more levels than int8, up to these.
  static constexpr int64_t kFineMin = -2048;
  static constexpr int64_t kFineMax = 2047;
  [[nodiscard]] bool isFine() const { return min < INT8_MIN || max > INT8_MAX; }

  /// From -127 to 127, for values of any size.
  static DynamicRoundOp symmetricBy(ScaleSpan each) { return {-127, 127, 0x1p-100F, each, true}; }
};

/// lookup(q, table[256]) is table[q + 128]: any function of one int8 tensor. The table is int8
/// or float32.
struct LookupOp {
  static constexpr std::string_view kName = "lookup";
  static constexpr Arity kArity{2};
  static Result<TensorType> infer(OperandTypes operands);
};

namespace detail {

/// Expects positive, normal scales and a zero point among the levels, which are int8 or int16.
Status checkQuantization(std::span<const float> scales, int64_t zeroPoint,
                         DType levels = DType::Int8);

}  // namespace detail
}  // namespace q8c

#pragma GCC visibility pop
