#pragma once

#include <hwy/highway.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/kernels/loops/loops.h"
#include "runtime/kernels/loops/short_copy.h"
#include "runtime/kernels/multiply_add.h"

// Each instruction set's file chooses one Highway target and includes the -inl.h files, whose
// code then lands in that target's namespace and carries its attributes.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, kPanelColumns>;
using IntTag = hn::Rebind<int32_t, FloatTag>;
using ByteTag = hn::Rebind<int8_t, FloatTag>;
using FloatVec = hn::Vec<FloatTag>;
using IntVec = hn::Vec<IntTag>;
constexpr int64_t kLanes = hn::MaxLanes(FloatTag());

/// Adding it rounds a float below 2^22 half to even, and leaves the integer in the low bits.
constexpr float kRounder = 0x1.8p23F;
constexpr int32_t kRounderBits = 0x4B400000;

HWY_INLINE FloatVec splat(float value) { return hn::Set(FloatTag(), value); }
HWY_INLINE IntVec splatInt(int32_t value) { return hn::Set(IntTag(), value); }

/// Any address will do, since it is not read.
HWY_INLINE void fetchIntoSecondCache(uintptr_t address) {
  __builtin_prefetch(std::bit_cast<const void*>(address), 0, 2);
}

#if HWY_TARGET == HWY_AVX3
/// Transposes 4 x 4 words. Packing and interleaving stay within each 16 bytes, and so need this to
/// keep the order.
HWY_INLINE __m512i transposeWithin(__m512i words) {
  return _mm512_permutexvar_epi32(
      _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), words);
}
#endif

/// Reads no further than `count` elements. The other lanes are `fill`.
template <class Tag, class T>
HWY_INLINE hn::Vec<Tag> loadSome(Tag tag, const T* from, int64_t count, T fill = 0) {
  constexpr int64_t kAll = hn::MaxLanes(Tag());
  if (kAll == 1 || HWY_LIKELY(count == kAll)) return hn::LoadU(tag, from);
#if HWY_TARGET == HWY_AVX3
  const auto mask = hn::FirstN(tag, count);
  return hn::IfThenElse(mask, hn::MaskedLoad(mask, tag, from), hn::Set(tag, fill));
#else
  T lanes[kAll];
  hn::StoreU(hn::Set(tag, fill), tag, lanes);
  copyShort<std::max<size_t>(sizeof(lanes) / 2, 1)>(lanes, from, count * sizeof(T));
  return hn::LoadU(tag, lanes);
#endif
}

template <class Tag, class T>
HWY_INLINE void storeSome(hn::Vec<Tag> vector, Tag tag, T* to, int64_t count) {
  constexpr int64_t kAll = hn::MaxLanes(Tag());
  if (kAll == 1 || HWY_LIKELY(count == kAll)) return hn::StoreU(vector, tag, to);
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(vector, hn::FirstN(tag, count), tag, to);
#else
  T lanes[kAll];
  hn::StoreU(vector, tag, lanes);
  copyShort<std::max<size_t>(sizeof(lanes) / 2, 1)>(to, lanes, count * sizeof(T));
#endif
}

/// Goes between a lambda's parameters and its body.
#define Q8C_VECTOR_LAMBDA HWY_ATTR __attribute__((always_inline))

/// Calls body(index, lanes) for whole vectors, then for the rest. A tail thus takes the same
/// instructions, and no result depends on where a thread's share begins.
template <class Body>
HWY_INLINE void forVectors(int64_t count, Body body) {
  int64_t index = 0;
  for (; index + kLanes <= count; index += kLanes) body(index, kLanes);
  if (index < count) body(index, count - index);
}

/// So many vectors of floats narrow to one of bytes.
constexpr int kGroupVectors = 4;
constexpr int64_t kGroupLanes = kGroupVectors * kLanes;

/// Calls body(i) for each i below N, unrolled.
template <int N, class Body>
HWY_INLINE void unrolled(Body body) {
  HWY_UNROLL(8)
  for (int i = 0; i < N; ++i) body(i);
}

/// Calls body(row, column, lanes) for rows of up to kPanelColumns. Whole rows are unrolled.
template <class Body>
HWY_INLINE void forPanelVectors(int64_t rows, int64_t columns, Body body) {
  if (columns == kPanelColumns) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < kPanelColumns; column += kLanes) body(row, column, kLanes);
    }
    return;
  }
  forVectors(columns, [&](int64_t column, int64_t lanes) Q8C_VECTOR_LAMBDA {
    for (int64_t row = 0; row < rows; ++row) body(row, column, lanes);
  });
}

/// Precedes a loop whose results overlap no input. It spares g++ a second, scalar version.
#if defined(__clang__)
#define Q8C_INDEPENDENT
#else
#define Q8C_INDEPENDENT _Pragma("GCC ivdep")
#endif

// The first two keep a NaN in `x`, as x86's minimum and maximum do with their second operand.
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR
HWY_INLINE FloatVec atMost(FloatVec x, FloatVec limit) { return hn::Min(limit, x); }
HWY_INLINE FloatVec atLeast(FloatVec x, FloatVec limit) { return hn::Max(limit, x); }
HWY_INLINE FloatVec atLeastDroppingNan(FloatVec x, FloatVec limit) { return hn::Max(x, limit); }
#else
HWY_INLINE FloatVec atMost(FloatVec x, FloatVec limit) {
  return hn::IfThenElse(x > limit, limit, x);
}
HWY_INLINE FloatVec atLeast(FloatVec x, FloatVec limit) {
  return hn::IfThenElse(x < limit, limit, x);
}
HWY_INLINE FloatVec atLeastDroppingNan(FloatVec x, FloatVec limit) {
  return hn::IfThenElse(x > limit, x, limit);
}
#endif

/// Highway's scalar MulAdd rounds twice.
HWY_INLINE FloatVec fused(FloatVec a, FloatVec b, FloatVec c) {
  if constexpr (kLanes == 1)
    return splat(multiplyAdd(hn::GetLane(a), hn::GetLane(b), hn::GetLane(c)));
  return hn::MulAdd(a, b, c);
}

HWY_INLINE FloatVec clampKeepingNan(FloatVec x, FloatVec min, FloatVec max) {
  return atMost(atLeast(x, min), max);
}

/// Folds the upper half onto the lower until one lane is left.
template <class Tag, class Combine>
HWY_INLINE hn::TFromD<Tag> foldLanes(Tag /*tag*/, hn::Vec<Tag> x, Combine combine) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (hn::MaxLanes(Tag()) > 1) {
    const hn::Half<Tag> half;
    return foldLanes(half, combine(hn::LowerHalf(half, x), hn::UpperHalf(half, x)), combine);
  }
#endif
  static_cast<void>(combine);
  return hn::GetLane(x);
}

template <class Tag>
HWY_INLINE hn::TFromD<Tag> largestLane(Tag tag, hn::Vec<Tag> x) {
  return foldLanes(tag, x, [](auto a, auto b) Q8C_VECTOR_LAMBDA { return hn::Max(a, b); });
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
