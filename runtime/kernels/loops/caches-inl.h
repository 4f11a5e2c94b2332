#pragma once

#include <numeric>

#include "runtime/kernels/loops/scores-inl.h"

// Attention of a few queries on a cache. With packed rows, scores are exact and each result adds
// its terms in the order of the keys, so every instruction set gives the same bytes.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

HWY_INLINE float scaleOfRow(const std::byte* row, int64_t width) {
  float scale;
  std::memcpy(&scale, row + width, sizeof(scale));
  return scale;
}

/// A decoder reads each row once in a call, so it comes from memory.
HWY_INLINE void fetchLaterRow(const std::byte* row) {
  constexpr uintptr_t kAhead = 1024;
  __builtin_prefetch(std::bit_cast<const void*>(reinterpret_cast<uintptr_t>(row) + kAhead));
}

template <class Tag>
HWY_INLINE hn::TFromD<Tag> sumOfLanes(Tag tag, hn::Vec<Tag> x) {
  return foldLanes(tag, x, [](auto a, auto b) Q8C_VECTOR_LAMBDA { return a + b; });
}

/// Keys are scored so many at a time, since summing the lanes of four vectors costs little more
/// than of one.
constexpr int kKeysAtOnce = 4;
using FourKeys = std::array<const int8_t*, kKeysAtOnce>;

template <int Queries>
HWY_INLINE void scoreFourKeys(const FourKeys& keys, const int16_t* queries, int64_t width,
                              float* scores, int64_t stride) {
  float scales[kKeysAtOnce];
  unrolled<kKeysAtOnce>([&](int j) Q8C_VECTOR_LAMBDA {
    scales[j] = scaleOfRow(reinterpret_cast<const std::byte*>(keys[j]), width);
  });
#if HWY_TARGET == HWY_SCALAR
  for (int i = 0; i < Queries; ++i) {
    for (int j = 0; j < kKeysAtOnce; ++j) {
      const int32_t dot = std::inner_product(keys[j], keys[j] + width, queries + i * width, 0);
      scores[i * stride + j] = static_cast<float>(dot) * scales[j];
    }
  }
#else
  const hn::CappedTag<int16_t, 16> words;
  const hn::RepartitionToWide<decltype(words)> wide;
  using Sums = hn::Vec<decltype(wide)>;
  Sums sums[Queries][kKeysAtOnce];
  unrolled<Queries>([&](int i) Q8C_VECTOR_LAMBDA {
    unrolled<kKeysAtOnce>([&](int j) Q8C_VECTOR_LAMBDA { sums[i][j] = hn::Zero(wide); });
  });
  for (int64_t at = 0; at < width; at += static_cast<int64_t>(hn::Lanes(words))) {
    unrolled<kKeysAtOnce>([&](int j) Q8C_VECTOR_LAMBDA {
      const auto levels =
          hn::PromoteTo(words, hn::LoadU(hn::Rebind<int8_t, decltype(words)>(), keys[j] + at));
      unrolled<Queries>([&](int i) Q8C_VECTOR_LAMBDA {
        Sums others = hn::Zero(wide);
        const Sums some = hn::ReorderWidenMulAccumulate(
            wide, levels, hn::LoadU(words, queries + i * width + at), sums[i][j], others);
        sums[i][j] = some + others;
#if HWY_ARCH_X86
        // Otherwise g++ does all the multiplications first, and spills them.
        asm volatile("" : "+x"(sums[i][j].raw));
#endif
      });
    });
  }
  const hn::Full128<float> four;
  const auto zipSum = [&](Sums a, Sums b) Q8C_VECTOR_LAMBDA {
    return hn::InterleaveLower(wide, a, b) + hn::InterleaveUpper(wide, a, b);
  };
  unrolled<Queries>([&](int i) Q8C_VECTOR_LAMBDA {
    const Sums all = zipSum(zipSum(sums[i][0], sums[i][2]), zipSum(sums[i][1], sums[i][3]));
#if HWY_ARCH_X86
    const auto dots = hn::LowerHalf(all) + hn::UpperHalf(hn::Full128<int32_t>(), all);
#else
    const Sums dots = all;
#endif
    hn::StoreU(hn::ConvertTo(four, dots) * hn::LoadU(four, scales), four, scores + i * stride);
  });
#endif
}

/// It writes whole fours of scores.
template <int Queries>
void scorePackedKeys(const CacheRows keys, const int16_t* queries, const QueryRows scores) {
  for (int64_t first = 0; first < keys.count; first += kKeysAtOnce) {
    FourKeys rows;
    unrolled<kKeysAtOnce>([&](int j) Q8C_VECTOR_LAMBDA {
      const std::byte* row = keys.first + std::min(first + j, keys.count - 1) * keys.rowBytes();
      fetchLaterRow(row);
      fetchIntoSecondCache(reinterpret_cast<uintptr_t>(row) + keys.distanceToValues);
      rows[j] = reinterpret_cast<const int8_t*>(row);
    });
    scoreFourKeys<Queries>(rows, queries, keys.width, scores.first + first, scores.stride);
  }
}

inline void scoreFloatKeys(const CacheRows keys, const float* query, float* scores) {
  const FloatTag tag;
  for (int64_t key = 0; key < keys.count; ++key) {
    const float* row = reinterpret_cast<const float*>(keys.first) + key * keys.width;
    FloatVec sum = hn::Zero(tag);
    forVectors(keys.width, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
      sum = hn::MulAdd(loadSome(tag, row + i, lanes), loadSome(tag, query + i, lanes), sum);
    });
    scores[key] = sumOfLanes(tag, sum);
  }
}

inline void scoreKeys(const CacheRows& keys, const void* queries, const QueryRows& scores) {
  constexpr std::array kByCount{scorePackedKeys<1>, scorePackedKeys<2>, scorePackedKeys<3>};
  static_assert(kByCount.size() == kQueriesAtOnce);
  if (keys.isPacked)
    return kByCount[scores.count - 1](keys, static_cast<const int16_t*>(queries), scores);
  for (int64_t i = 0; i < scores.count; ++i)
    scoreFloatKeys(keys, static_cast<const float*>(queries) + i * keys.width,
                   scores.first + i * scores.stride);
}

inline void softmaxOfTerms(const ScoreRows& given) {
  const ScoreRows scores = given;
  for (int64_t row = 0; row < scores.rows; ++row) {
    float* x = scores.first + row * scores.stride;
    applyTerms(scores, row);
    softmax(x, x, scores.length, {.safe = scores.safe});
  }
}

/// `Vectors` of each result, from the column `at` on. A single one may be a part.
template <class Element, int Queries, int Vectors>
HWY_INLINE void mixColumns(const CacheRows values, const QueryRows weights, float* const* results,
                           int64_t at, int64_t lanes) {
  const FloatTag tag;
  FloatVec sums[Queries][Vectors];
  unrolled<Queries>([&](int i) Q8C_VECTOR_LAMBDA {
    unrolled<Vectors>([&](int j) Q8C_VECTOR_LAMBDA { sums[i][j] = hn::Zero(tag); });
  });
  for (int64_t key = 0; key < values.count; ++key) {
    const auto* row = reinterpret_cast<const Element*>(values.first + key * values.rowBytes()) + at;
    FloatVec shares[Queries];
    unrolled<Queries>([&](int i) Q8C_VECTOR_LAMBDA {
      shares[i] = splat(weights.first[i * weights.stride + key]);
    });
    unrolled<Vectors>([&](int j) Q8C_VECTOR_LAMBDA {
      FloatVec value;
      if constexpr (std::is_same_v<Element, float>) {
        value = loadSome(tag, row + j * kLanes, lanes);
      } else {
        value = hn::ConvertTo(tag, hn::PromoteTo(IntTag(), hn::LoadU(ByteTag(), row + j * kLanes)));
      }
      unrolled<Queries>(
          [&](int i) Q8C_VECTOR_LAMBDA { sums[i][j] = fused(shares[i], value, sums[i][j]); });
    });
  }
  unrolled<Queries>([&](int i) Q8C_VECTOR_LAMBDA {
    unrolled<Vectors>([&](int j) Q8C_VECTOR_LAMBDA {
      storeSome(sums[i][j], tag, results[i] + at + j * kLanes, lanes);
    });
  });
}

template <class Element, int Queries>
void mixRows(const CacheRows values, const QueryRows weights, float* const* results) {
  int64_t at = 0;
  for (; at + kGroupLanes <= values.width; at += kGroupLanes)
    mixColumns<Element, Queries, kGroupVectors>(values, weights, results, at, kLanes);
  for (; at < values.width; at += kLanes)
    mixColumns<Element, Queries, 1>(values, weights, results, at,
                                    std::min(kLanes, values.width - at));
}

inline void mixValues(const CacheRows& givenValues, const QueryRows& givenWeights,
                      float* const* results) {
  const CacheRows values = givenValues;
  const QueryRows weights = givenWeights;
  constexpr std::array kOfFloats{mixRows<float, 1>, mixRows<float, 2>, mixRows<float, 3>};
  constexpr std::array kOfLevels{mixRows<int8_t, 1>, mixRows<int8_t, 2>, mixRows<int8_t, 3>};
  for (int64_t key = 0; values.isPacked && key < values.count; ++key) {
    const std::byte* row = values.first + key * values.rowBytes();
    fetchLaterRow(row);
    const float scale = scaleOfRow(row, values.width);
    for (int64_t i = 0; i < weights.count; ++i) weights.first[i * weights.stride + key] *= scale;
  }
  (values.isPacked ? kOfLevels : kOfFloats)[weights.count - 1](values, weights, results);
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
