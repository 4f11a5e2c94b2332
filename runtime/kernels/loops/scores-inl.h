#pragma once

#include "runtime/kernels/loops/dynamic-inl.h"
#include "runtime/kernels/loops/rows-inl.h"

// The middle of attention: from scores to quantized probabilities, while they are in the cache.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

/// Applies the terms to one row, and gives its largest score. If it `Pads`, the row has room for
/// whole vectors, which it fills up with masked scores.
template <bool Pads = false>
HWY_INLINE float applyTerms(const ScoreRows& scores, int64_t row) {
  const FloatTag tag;
  const ScoreTerms& terms = scores.terms;
  float* x = scores.first + row * scores.stride;
  const FloatVec factor = splat(terms.factor);
  const uint8_t* choices =
      terms.choices != nullptr ? terms.choices + row * terms.choiceStride : nullptr;
  const float* addends =
      terms.addends != nullptr ? terms.addends + row * terms.addendStride : nullptr;
  const float* more =
      terms.moreAddends != nullptr ? terms.moreAddends + row * terms.moreAddendStride : nullptr;
  // Most rows of most masks hide nothing.
  if (choices != nullptr && !terms.fillsWhere && std::memchr(choices, 0, scores.length) == nullptr)
    choices = nullptr;
  const IntVec fillsWhere = splatInt(terms.fillsWhere ? -1 : 0);
  const auto apply = [&](bool divides, bool chooses, bool adds,
                         bool addsMore = false) Q8C_VECTOR_LAMBDA {
    return largestOver(scores.length, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
      FloatVec score = loadSome(tag, x + i, Pads ? kLanes : lanes);
      score = divides ? score / factor : score * factor;
      if (chooses) {
        const auto bytes = loadSome(hn::Rebind<uint8_t, FloatTag>(), choices + i, lanes);
        const IntVec isFalse =
            hn::VecFromMask(IntTag(), hn::PromoteTo(IntTag(), bytes) == splatInt(0));
        score = hn::IfThenElse(hn::MaskFromVec(hn::BitCast(tag, hn::Xor(isFalse, fillsWhere))),
                               splat(terms.fill), score);
      }
      if (adds) score += loadSome(tag, addends + i, lanes);
      if (addsMore) score += loadSome(tag, more + i, lanes);
      if (Pads && lanes < kLanes)
        score = hn::IfThenElse(hn::FirstN(tag, lanes), score, splat(-kInfinity));
      storeSome(score, tag, x + i, Pads ? kLanes : lanes);
      return score;
    });
  };
  // The common cases get loops without branches.
  if (terms.divides || more != nullptr || (choices != nullptr && addends != nullptr))
    return apply(terms.divides, choices != nullptr, addends != nullptr, more != nullptr);
  if (choices != nullptr) return apply(false, true, false);
  return addends != nullptr ? apply(false, false, true) : apply(false, false, false);
}

/// Each stage goes through all rows, since within a row it would wait for the one before.
template <class Level>
HWY_NOINLINE void weighRows(const ScoreRows& given, int64_t first, int64_t end,
                            const DynamicRoundOp& givenOp, const LevelRows& givenTo) {
  // Vector stores may alias anything, so only copies can stay in registers.
  const ScoreRows scores = given;
  const DynamicRoundOp op = givenOp;
  const LevelRows to = givenTo;
  const int64_t length = (scores.length + kLanes - 1) / kLanes * kLanes;
  float largest[kMaxScoreRows];
  float norms[kMaxScoreRows];
  Quantization chosen[kMaxScoreRows];
  for (int64_t row = first; row < end; ++row) largest[row] = applyTerms<true>(scores, row);
  for (int64_t row = first; row < end; ++row) {
    float* x = scores.first + row * scores.stride;
    for (const FloatRows& next : scores.upcoming) {
      for (int64_t i = 0; row < next.rows && i < next.length; i += kPanelColumns) {
        fetchIntoSecondCache(reinterpret_cast<uintptr_t>(next.first + row * next.stride + i));
      }
    }
    if (scores.safe && isAllMasked(x, largest[row], length)) {
      std::fill_n(x, length, 0.0F);
      norms[row] = 0;
    } else {
      norms[row] = 1 / static_cast<float>(exponentiate(x, largest[row], x, length));
    }
  }
  // The largest probability is e^0 times the norm, so no pass has to look for it.
  for (int64_t row = first; std::is_integral_v<Level> && row < end; ++row)
    chosen[row] = quantizationFor({0, std::isnan(norms[row]) ? kInfinity : norms[row]}, op);
  for (int64_t row = first; row < end; ++row) {
    const float* x = scores.first + row * scores.stride;
    const FloatVec norm = splat(norms[row]);
    const auto probabilities = [&](int64_t i, int64_t /*lanes*/) Q8C_VECTOR_LAMBDA {
      return hn::LoadU(FloatTag(), x + i) * norm;
    };
    if constexpr (std::is_integral_v<Level>) {
      quantizeRow<Level>(chosen[row], op, to, row, length, probabilities);
    } else {
      auto* result = reinterpret_cast<float*>(to.first + row * to.rowBytes);
      for (int64_t i = 0; i < length; i += kLanes)
        hn::StoreU(probabilities(i, kLanes), FloatTag(), result + i);
    }
  }
}

template <class Level>
void weighScores(const ScoreRows& scores, const DynamicRoundOp& op, const LevelRows& to) {
  constexpr int64_t kCachedScores = 3072;
  const int64_t step = std::max<int64_t>(kCachedScores / scores.length, 1);
  for (int64_t row = 0; row < scores.rows; row += step)
    weighRows<Level>(scores, row, std::min(row + step, scores.rows), op, to);
}

inline WeighScoresLoop findWeighScores(DType levels) {
  if (isFloat(levels)) return weighScores<float>;
  return levels == DType::Int16 ? weighScores<int16_t> : weighScores<int8_t>;
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
