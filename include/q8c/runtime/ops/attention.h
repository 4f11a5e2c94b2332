#pragma once

#include "q8c/runtime/ops/q8.h"

#pragma GCC visibility push(default)

namespace q8c {

/// Whether a product is a matmul, a q8.matmul or a q8.dynamic_matmul with a scale for each row.
Q8C_NAMED_ENUM(ProductMode, Float, Static, Dynamic)

/// One of attention's two products. It has no bias.
struct AttentionProduct {
  static constexpr bool kPrefixesFields = true;
  ProductMode mode = ProductMode::Float;
  /// A mode reads only the attributes that its own op has. Static mixing also takes the levels of
  /// the weights from `aMin` and `aMax`.
  DynamicQ8<MatmulOp> matmul{.aSpan = ScaleSpan::Row};
  Q8C_FIELDS(mode, matmul)
};

Q8C_NAMED_ENUM(ScoreScaling, None, Mul, Div)
/// What happens to a score where the mask is true.
Q8C_NAMED_ENUM(ScoreMasking, None, Keeps, Fills)

/// attention(queries, keys, values, factor?, (mask, fill)?, addends...) is
/// softmax(where(mask, queries x keys * factor, fill) + addends) x values, with the bytes that
/// those ops give one by one. It never holds all the scores, so its memory is linear in its length.
struct AttentionOp {
  static constexpr std::string_view kName = "attention";
  static constexpr Arity kArity{3, 10};
  AttentionProduct scoring{};
  AttentionProduct mixing{};
  ScoreScaling scaling = ScoreScaling::None;
  ScoreMasking masking = ScoreMasking::None;
  /// As SoftmaxOp's.
  bool safe = false;
  Q8C_FIELDS(scoring, mixing, scaling, masking, safe)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;

  // The positions of the operands after the first three.
  static constexpr size_t kFactor = 3;
  [[nodiscard]] size_t maskOperand() const { return scaling == ScoreScaling::None ? 3 : 4; }
  [[nodiscard]] size_t firstAddend() const {
    return maskOperand() + (masking == ScoreMasking::None ? 0 : 2);
  }
};

}  // namespace q8c

#pragma GCC visibility pop
