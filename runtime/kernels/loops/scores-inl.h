#pragma once

#include "runtime/kernels/loops/dynamic-inl.h"
#include "runtime/kernels/loops/rows-inl.h"

// The middle of attention: from scores to quantized probabilities, while they are in the cache.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

/// Applies the terms to one row, and gives its largest score.
HWY_INLINE float applyTerms(const ScoreRows& scores, int64_t row) {
  const FloatTag tag;
  const ScoreTerms& terms = scores.terms;
  float* x = scores.first + row * scores.stride;
  return largestOver(scores.length, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    FloatVec score = loadSome(tag, x + i, lanes);
    score = terms.divides ? score / splat(terms.factor) : score * splat(terms.factor);
    if (terms.choices != nullptr) {
      const auto choices = loadSome(hn::Rebind<uint8_t, FloatTag>(),
                                    terms.choices + row * terms.choiceStride + i, lanes);
      const auto isFalse = hn::RebindMask(tag, hn::PromoteTo(IntTag(), choices) == splatInt(0));
      score = terms.fillsWhere ? hn::IfThenElse(isFalse, score, splat(terms.fill))
                               : hn::IfThenElse(isFalse, splat(terms.fill), score);
    }
    if (terms.addends != nullptr)
      score += loadSome(tag, terms.addends + row * terms.addendStride + i, lanes);
    storeSome(score, tag, x + i, lanes);
    return score;
  });
}

/// Each stage goes through all rows, since within a row it would wait for the one before.
template <class Level>
void weighScores(const ScoreRows& given, const DynamicRoundOp& givenOp, const LevelRows& givenTo) {
  // Vector stores may alias anything, so only copies can stay in registers.
  const ScoreRows scores = given;
  const DynamicRoundOp op = givenOp;
  const LevelRows to = givenTo;
  float largest[kMaxScoreRows];
  float norms[kMaxScoreRows];
  Quantization chosen[kMaxScoreRows];
  for (int64_t row = 0; row < scores.rows; ++row) largest[row] = applyTerms(scores, row);
  for (int64_t row = 0; row < scores.rows; ++row) {
    float* x = scores.first + row * scores.stride;
    for (const FloatRows& next : scores.upcoming) {
      for (int64_t i = 0; row < next.rows && i < next.length; i += kPanelColumns) {
        fetchIntoSecondCache(reinterpret_cast<uintptr_t>(next.first + row * next.stride + i));
      }
    }
    if (scores.safe && isAllMasked(x, largest[row], scores.length)) {
      std::fill_n(x, scores.length, 0.0F);
      norms[row] = 0;
    } else {
      norms[row] = 1 / static_cast<float>(exponentiate(x, largest[row], x, scores.length));
    }
  }
  // The largest probability is e^0 times the norm, so no pass has to look for it.
  for (int64_t row = 0; row < scores.rows; ++row)
    chosen[row] = quantizationFor({0, std::isnan(norms[row]) ? kInfinity : norms[row]}, op);
  for (int64_t row = 0; row < scores.rows; ++row) {
    const float* x = scores.first + row * scores.stride;
    const FloatVec norm = splat(norms[row]);
    quantizeRow<Level>(chosen[row], op, to, row, scores.length,
                       [&](int64_t i, int64_t lanes)
                           Q8C_VECTOR_LAMBDA { return loadSome(FloatTag(), x + i, lanes) * norm; });
  }
}

inline WeighScoresLoop findWeighScores(DType levels) {
  return levels == DType::Int16 ? weighScores<int16_t> : weighScores<int8_t>;
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
