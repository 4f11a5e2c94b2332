#pragma once

#include <algorithm>

#include "runtime/kernels/loops/vectors-inl.h"

// The one way in which floats become results. A store takes N vectors, of which `count` elements
// matter: more than N - 1 vectors hold.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

template <class Out>
class ResultStore;

template <>
class ResultStore<float> {
 public:
  HWY_INLINE explicit ResultStore(const ResultRange& range)
      : min_(splat(range.min)), max_(splat(range.max)) {}

  template <int N>
  HWY_INLINE void operator()(const FloatVec (&x)[N], float* to, int64_t count) const {
    unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
      storeSome(clampKeepingNan(x[i], min_, max_), FloatTag(), to + i * kLanes,
                i + 1 < N ? kLanes : count - i * kLanes);
    });
  }

 private:
  FloatVec min_;
  FloatVec max_;
};

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

using GroupTag = hn::Repartition<int8_t, FloatTag>;
using GroupVec = hn::Vec<GroupTag>;

/// Rounds first and clamps the bytes, which gives the same and takes a quarter of the instructions.
/// A NaN, like all that is too small, converts to INT32_MIN and so becomes the least level.
template <>
class ResultStore<int8_t> {
 public:
  HWY_INLINE explicit ResultStore(const ResultRange& range, bool addsOffset = false)
      : max_(splat(range.max)),
        zeroPoint_(hn::Set(ShortsTag(), static_cast<int16_t>(range.zeroPoint))),
        least_(hn::Set(GroupTag(), static_cast<int8_t>(hn::GetLane(nearest(splat(range.min))) +
                                                       range.zeroPoint))),
        addsOffset_(addsOffset) {}

  /// Each 16 bytes come from the same 16 bytes of each vector in turn.
  template <int N>
  [[nodiscard]] HWY_INLINE GroupVec packBlocks(const FloatVec (&x)[N]) const {
    IntVec levels[kGroupVectors];
    unrolled<kGroupVectors>([&](int i) Q8C_VECTOR_LAMBDA {
      levels[i] = i < N ? nearest(atMost(x[i % N], max_)) : levels[0];
    });
    const auto pair = [&](int i) Q8C_VECTOR_LAMBDA {
      return hn::SaturatedAdd(hn::ReorderDemote2To(ShortsTag(), levels[i], levels[i + 1]),
                              zeroPoint_);
    };
    const auto low = pair(0);
    const auto high = N > 2 ? pair(2) : low;
#if HWY_TARGET == HWY_AVX2
    return hn::Max(GroupVec{_mm256_packs_epi16(low.raw, high.raw)}, least_);
#else
    return hn::Max(GroupVec{_mm512_packs_epi16(low.raw, high.raw)}, least_);
#endif
  }

  /// Whole rows of a panel, as many as the vectors hold.
  HWY_INLINE void storePanelRows(const FloatVec (&x)[kGroupVectors], int8_t* to,
                                 int64_t stride) const {
    const GroupVec bytes = packInOrder(x);
    const auto store = [&](int row, __m128i levels) Q8C_VECTOR_LAMBDA {
      _mm_storeu_si128(reinterpret_cast<__m128i*>(to + row * stride), levels);
    };
#if HWY_TARGET == HWY_AVX2
    store(0, _mm256_castsi256_si128(bytes.raw));
    store(1, _mm256_extracti128_si256(bytes.raw, 1));
#else
    store(0, _mm512_castsi512_si128(bytes.raw));
    store(1, _mm512_extracti32x4_epi32(bytes.raw, 1));
    store(2, _mm512_extracti32x4_epi32(bytes.raw, 2));
    store(3, _mm512_extracti32x4_epi32(bytes.raw, 3));
#endif
  }

  template <int N>
  HWY_INLINE void operator()(const FloatVec (&x)[N], int8_t* to, int64_t count) const {
    const GroupTag tag;
    const GroupVec bytes = packInOrder(x);
    if (N != 3 && HWY_LIKELY(count == N * kLanes)) {
      const hn::Half<GroupTag> half;
      const hn::Half<hn::Half<GroupTag>> quarter;
      if constexpr (N == 4) hn::StoreU(bytes, tag, to);
      if constexpr (N == 2) hn::StoreU(hn::LowerHalf(half, bytes), half, to);
      if constexpr (N == 1)
        hn::StoreU(hn::LowerHalf(quarter, hn::LowerHalf(half, bytes)), quarter, to);
      return;
    }
#if HWY_TARGET == HWY_AVX2
    int8_t lanes[kGroupLanes];
    hn::StoreU(bytes, tag, lanes);
    copyShort<kGroupLanes / 2>(to, lanes, count);
#else
    hn::BlendedStore(bytes, hn::FirstN(tag, count), tag, to);
#endif
  }

 private:
  using ShortsTag = hn::Repartition<int16_t, FloatTag>;

  template <int N>
  [[nodiscard]] HWY_INLINE GroupVec packInOrder(const FloatVec (&x)[N]) const {
    GroupVec bytes = packBlocks(x);
    if (addsOffset_) bytes = hn::Xor(bytes, hn::SignBit(GroupTag()));
#if HWY_TARGET == HWY_AVX2
    return {_mm256_permutevar8x32_epi32(bytes.raw, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
#else
    return {transposeWithin(bytes.raw)};
#endif
  }

  static HWY_INLINE IntVec nearest(FloatVec x) {
#if HWY_TARGET == HWY_AVX2
    return {_mm256_cvtps_epi32(x.raw)};
#else
    return {_mm512_cvtps_epi32(x.raw)};
#endif
  }

  FloatVec max_;
  hn::Vec<ShortsTag> zeroPoint_;
  GroupVec least_;
  bool addsOffset_;
};

#elif HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR

using GroupTag = hn::Repartition<int8_t, FloatTag>;
using GroupVec = hn::Vec<GroupTag>;

template <>
class ResultStore<int8_t> {
 public:
  HWY_INLINE explicit ResultStore(const ResultRange& range, bool /*addsOffset*/ = false)
      : min_(splat(range.min)),
        max_(splat(range.max)),
        zeroPoint_(hn::Set(GroupTag(), static_cast<int8_t>(range.zeroPoint))) {
    static_assert(kByteOffset == 0);
  }

  /// Levels are clamped first, so their low bytes suffice. This maximum turns a NaN into `min_`.
  template <int N>
  [[nodiscard]] HWY_INLINE GroupVec packBlocks(const FloatVec (&x)[N]) const {
    int16x8_t levels[kGroupVectors];
    unrolled<kGroupVectors>([&](int i) Q8C_VECTOR_LAMBDA {
      const float32x4_t clamped = vminq_f32(vmaxnmq_f32(x[i % N].raw, min_.raw), max_.raw);
      levels[i] = vreinterpretq_s16_s32(vcvtnq_s32_f32(clamped));
    });
    const int8x16_t low = vreinterpretq_s8_s16(vuzp1q_s16(levels[0], levels[1]));
    const int8x16_t high = vreinterpretq_s8_s16(vuzp1q_s16(levels[2], levels[3]));
    return GroupVec(vuzp1q_s8(low, high)) + zeroPoint_;
  }

  template <int N>
  HWY_INLINE void operator()(const FloatVec (&x)[N], int8_t* to, int64_t count) const {
    int8_t lanes[kGroupLanes];
    hn::StoreU(packBlocks(x), GroupTag(), lanes);
    if (HWY_LIKELY(count == N * kLanes)) {
      std::memcpy(to, lanes, N * kLanes);
    } else {
      copyShort<kGroupLanes / 2>(to, lanes, count);
    }
  }

 private:
  FloatVec min_;
  FloatVec max_;
  GroupVec zeroPoint_;
};

#else

template <>
class ResultStore<int8_t> {
 public:
  HWY_INLINE explicit ResultStore(const ResultRange& range, bool addsOffset = false)
      : min_(splat(range.min)),
        max_(splat(range.max)),
        offset_(splatInt(range.zeroPoint - kRounderBits)),
        flip_(hn::Set(ByteTag(), addsOffset ? kByteFlip : 0)) {}

  template <int N>
  HWY_INLINE void operator()(const FloatVec (&x)[N], int8_t* to, int64_t count) const {
    for (int i = 0; i < N; ++i) {
      // A NaN becomes the minimum.
      const FloatVec rounded = hn::Min(atLeastDroppingNan(x[i], min_), max_) + splat(kRounder);
      const IntVec level = hn::BitCast(IntTag(), rounded) + offset_;
      storeSome(hn::Xor(hn::DemoteTo(ByteTag(), level), flip_), ByteTag(), to + i * kLanes,
                std::min(kLanes, count - i * kLanes));
    }
  }

 private:
  FloatVec min_;
  FloatVec max_;
  IntVec offset_;
  hn::Vec<ByteTag> flip_;
};

#endif

template <>
class ResultStore<int16_t> {
 public:
  HWY_INLINE explicit ResultStore(const ResultRange& range)
      : min_(splat(range.min)),
        max_(splat(range.max)),
        offset_(splatInt(range.zeroPoint - kRounderBits)) {}

  template <int N>
  HWY_INLINE void operator()(const FloatVec (&x)[N], int16_t* to, int64_t count) const {
    IntVec levels[N];
    unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
      // A NaN becomes the minimum.
      const FloatVec rounded = hn::Min(atLeastDroppingNan(x[i], min_), max_) + splat(kRounder);
      levels[i] = hn::BitCast(IntTag(), rounded) + offset_;
    });
#if HWY_TARGET == HWY_AVX2
    if constexpr (N % 2 == 0) {
      if (HWY_LIKELY(count == N * kLanes)) {
        return unrolled<N / 2>([&](int i) Q8C_VECTOR_LAMBDA {
          const __m256i blocks = _mm256_packs_epi32(levels[2 * i].raw, levels[2 * i + 1].raw);
          _mm256_storeu_si256(reinterpret_cast<__m256i*>(to) + i,
                              _mm256_permute4x64_epi64(blocks, 0b11'01'10'00));
        });
      }
    }
#endif
    const hn::Rebind<int16_t, FloatTag> tag;
    unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
      storeSome(hn::DemoteTo(tag, levels[i]), tag, to + i * kLanes,
                i + 1 < N ? kLanes : count - i * kLanes);
    });
  }

 private:
  FloatVec min_;
  FloatVec max_;
  IntVec offset_;
};

/// Multipliers stay finite, so that a sum of zero gives zero, but a NaN stays too.
HWY_INLINE FloatVec withRowScale(FloatVec multipliers, float rowScale) {
  return atMost(multipliers * splat(rowScale), splat(std::numeric_limits<float>::max()));
}

/// Stores a row whose vectors come from value(index, lanes).
template <class Out, class Value>
HWY_INLINE void storeRow(const ResultStore<Out>& store, Out* to, int64_t count, Value value) {
  int64_t first = 0;
  for (; first + kGroupLanes <= count; first += kGroupLanes) {
    FloatVec x[kGroupVectors];
    unrolled<kGroupVectors>([&](int i)
                                Q8C_VECTOR_LAMBDA { x[i] = value(first + i * kLanes, kLanes); });
    store(x, to + first, kGroupLanes);
  }
  if (first + 2 * kLanes <= count) {
    const FloatVec x[] = {value(first, kLanes), value(first + kLanes, kLanes)};
    store(x, to + first, 2 * kLanes);
    first += 2 * kLanes;
  }
  forVectors(count - first, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    const FloatVec x[] = {value(first + i, lanes)};
    store(x, to + first + i, lanes);
  });
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
