#pragma once

#include "q8c/runtime/ops/attention.h"

#pragma GCC visibility push(default)

// The ops of a decoder that keeps its keys and values from call to call.
namespace q8c {

/// pack_rows(x[..., width]) is int32[..., width / 4 + 1]: the int8 levels that `rounding()` gives
/// each row, and then its float32 scale. A row of zero bytes stands for zeros.
struct PackRowsOp {
  static constexpr std::string_view kName = "pack_rows";
  static constexpr Arity kArity{1};
  static Result<TensorType> infer(OperandTypes operands);

  static DynamicRoundOp rounding() { return DynamicRoundOp::symmetricBy(ScaleSpan::Row); }
  /// Whole vectors, whose products with int16 sum within int32.
  static bool takes(const Size& width) {
    return width.isConstant() && width.value() > 0 && width.value() % 16 == 0 &&
           width.value() <= 512;
  }
  static int64_t wordsFor(int64_t width) { return width / 4 + 1; }
};

/// cached_attention(queries[b, h, n, d], keys[b, g, l, d], values[b, g, l, e], mask?, addend?) is
/// softmax(queries x keys' * factor + addend) x values, where each of the g heads serves h / g of
/// the queries'. It reads only from the first key to the last that the mask and the addend let a
/// query see. Keys and values may each be packed rows; packed keys meet queries rounded to int16.
struct CachedAttentionOp {
  static constexpr std::string_view kName = "cached_attention";
  static constexpr Arity kArity{3, 5};
  float factor = 1;
  /// A hidden score is -infinity.
  ScoreMasking masking = ScoreMasking::None;
  /// As SoftmaxOp's.
  bool safe = false;
  Q8C_FIELDS(factor, masking, safe)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;

  [[nodiscard]] size_t addendOperand() const { return masking == ScoreMasking::None ? 3 : 4; }
};

/// rotary(x, cos, sin) is x * cos + concat(-second half, first half) * sin along the last axis,
/// with the bytes that those ops give. `cos` and `sin` have one shape, which broadcasts to x's.
struct RotaryOp {
  static constexpr std::string_view kName = "rotary";
  static constexpr Arity kArity{3};
  static Result<TensorType> infer(OperandTypes operands);
};

}  // namespace q8c

#pragma GCC visibility pop
