#pragma once

#include <algorithm>

#include "runtime/kernels/loops/vectors-inl.h"

// Every step here is one IEEE operation, never fused, so all instruction sets agree bit for bit.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

HWY_INLINE hn::Vec<ByteTag> narrow(IntVec levels) {
#if HWY_TARGET == HWY_AVX2
  // DemoteTo permutes across the halves, which costs more than packing them together.
  const __m128i shorts =
      _mm_packs_epi32(_mm256_castsi256_si128(levels.raw), _mm256_extracti128_si256(levels.raw, 1));
  return {_mm_packs_epi16(shorts, shorts)};
#elif HWY_TARGET == HWY_AVX3
  return {_mm512_maskz_cvtepi32_epi8(0xFFFF, levels.raw)};
#else
  return hn::DemoteTo(ByteTag(), levels);
#endif
}

/// The one way in which a float becomes a result.
class ResultStore {
 public:
  HWY_INLINE explicit ResultStore(const ResultRange& range)
      : min_(splat(range.min)),
        max_(splat(range.max)),
        offset_(splatInt(range.zeroPoint - kRounderBits)) {}

  HWY_INLINE void operator()(FloatVec x, float* to, int64_t lanes) const {
    storeSome(clampKeepingNan(x, min_, max_), FloatTag(), to, lanes);
  }

  HWY_INLINE void operator()(FloatVec x, int8_t* to, int64_t lanes) const {
    // In this order, Max turns a NaN into the minimum.
    const FloatVec rounded = hn::Min(hn::Max(x, min_), max_) + splat(kRounder);
    const IntVec level = hn::BitCast(IntTag(), rounded) + offset_;
    storeSome(narrow(level), ByteTag(), to, lanes);
  }

 private:
  FloatVec min_;
  FloatVec max_;
  IntVec offset_;
};

HWY_INLINE FloatVec loadLevels(const int8_t* from, int64_t lanes, IntVec zeroPoint) {
  const IntVec levels = hn::PromoteTo(IntTag(), loadSome(ByteTag(), from, lanes));
  return hn::ConvertTo(FloatTag(), levels - zeroPoint);
}

HWY_INLINE FloatVec loadSums(const float* from) { return hn::LoadU(FloatTag(), from); }
HWY_INLINE FloatVec loadSums(const int32_t* from) {
  return hn::ConvertTo(FloatTag(), hn::LoadU(IntTag(), from));
}

/// Quantizes, or with a float result and a multiplier of 1 clamps.
template <class Out>
void scaleLoop(const void* const* inputs, void* result, int64_t count, const MapParams& params) {
  const auto* x = static_cast<const float*>(inputs[0]);
  const FloatVec multiplier = splat(params.aMultiplier);
  const ResultStore store(params.range);
  forVectors(count, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    store(loadSome(FloatTag(), x + i, lanes) * multiplier, static_cast<Out*>(result) + i, lanes);
  });
}

inline void dequantizeLoop(const void* const* inputs, void* result, int64_t count,
                           const MapParams& params) {
  const auto* levels = static_cast<const int8_t*>(inputs[0]);
  const auto* scales = static_cast<const float*>(inputs[1]);
  const IntVec zeroPoint = splatInt(params.aZeroPoint);
  forVectors(count, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    const FloatVec scale = loadSome(FloatTag(), scales + i, lanes);
    storeSome(loadLevels(levels + i, lanes, zeroPoint) * scale, FloatTag(),
              static_cast<float*>(result) + i, lanes);
  });
}

inline void dequantizeRow(const int8_t* levels, int64_t count, float scale, int32_t zeroPoint,
                          float* result) {
  forVectors(count, [=](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    storeSome(loadLevels(levels + i, lanes, splatInt(zeroPoint)) * splat(scale), FloatTag(),
              result + i, lanes);
  });
}

/// A product of two levels is exact in a float, and takes aMultiplier alone.
template <BinaryFn Fn, class Out>
void q8BinaryLoop(const void* const* inputs, void* result, int64_t count, const MapParams& params) {
  const auto* a = static_cast<const int8_t*>(inputs[0]);
  const auto* b = static_cast<const int8_t*>(inputs[1]);
  const IntVec aZeroPoint = splatInt(params.aZeroPoint);
  const IntVec bZeroPoint = splatInt(params.bZeroPoint);
  const FloatVec aMultiplier = splat(params.aMultiplier);
  const FloatVec bMultiplier = splat(params.bMultiplier);
  const ResultStore store(params.range);
  forVectors(count, [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
    const FloatVec x = loadLevels(a + i, lanes, aZeroPoint);
    const FloatVec y = loadLevels(b + i, lanes, bZeroPoint);
    store(Fn == BinaryFn::Mul ? x * y * aMultiplier : x * aMultiplier + y * bMultiplier,
          static_cast<Out*>(result) + i, lanes);
  });
}

template <BinaryFn Fn>
MapLoop findQ8Binary(DType result) {
  return isFloat(result) ? q8BinaryLoop<Fn, float> : q8BinaryLoop<Fn, int8_t>;
}

template <class Sum, class Out, bool ScalesRows>
void finishRows(const PanelResult& given) {
  // Stores of int8 may alias anything, so only copies can stay in registers.
  const PanelResult panel = given;
  const ResultStore store(panel.range);
  forPanelVectors(
      panel.rows, panel.columns, [&](int64_t row, int64_t column, int64_t lanes) Q8C_VECTOR_LAMBDA {
        const FloatVec sums =
            loadSums(static_cast<const Sum*>(panel.sums) + row * kPanelColumns + column);
        FloatVec multipliers = hn::LoadU(FloatTag(), panel.multipliers + column);
        if constexpr (ScalesRows) {
          // They stay finite, so that a sum of zero gives zero, but a NaN stays too.
          const FloatVec largest = splat(std::numeric_limits<float>::max());
          multipliers *= splat(panel.rowScales[row]);
          multipliers = hn::IfThenElse(multipliers > largest, largest, multipliers);
        }
        store(sums * multipliers + hn::LoadU(FloatTag(), panel.biases + column),
              static_cast<Out*>(panel.result) + row * panel.resultStride + column, lanes);
      });
}

template <class Sum, class Out>
void finishLoop(const PanelResult& panel) {
  (panel.rowScales != nullptr ? finishRows<Sum, Out, true> : finishRows<Sum, Out, false>)(panel);
}

inline void copySums(const PanelResult& given) {
  const PanelResult panel = given;
  forPanelVectors(
      panel.rows, panel.columns, [&](int64_t row, int64_t column, int64_t lanes) Q8C_VECTOR_LAMBDA {
        const auto* sums = static_cast<const int32_t*>(panel.sums) + row * kPanelColumns + column;
        storeSome(hn::LoadU(IntTag(), sums), IntTag(),
                  static_cast<int32_t*>(panel.result) + row * panel.resultStride + column, lanes);
      });
}

inline FinishLoop findFinish(DType sums, DType result) {
  if (result == DType::Int32) return copySums;
  if (isFloat(sums)) return isFloat(result) ? finishLoop<float, float> : finishLoop<float, int8_t>;
  return isFloat(result) ? finishLoop<int32_t, float> : finishLoop<int32_t, int8_t>;
}

inline void widen(const int8_t* levels, int64_t count, int32_t zeroPoint, void* result) {
  Q8C_INDEPENDENT
  for (int64_t i = 0; i < count; ++i)
    static_cast<int16_t*>(result)[i] = static_cast<int16_t>(levels[i] - zeroPoint);
}

inline void makeUnsigned(const int8_t* levels, int64_t count, int32_t /*zeroPoint*/, void* result) {
  const hn::ScalableTag<int8_t> tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  auto* to = static_cast<int8_t*>(result);
  const auto flip = [&](int64_t i) Q8C_VECTOR_LAMBDA {
    hn::StoreU(hn::Xor(hn::LoadU(tag, levels + i), hn::SignBit(tag)), tag, to + i);
  };
  if (count < lanes) {
    for (int64_t i = 0; i < count; ++i) to[i] = static_cast<int8_t>(levels[i] ^ INT8_MIN);
    return;
  }
  for (int64_t i = 0; i < count - lanes; i += lanes) flip(i);
  flip(count - lanes);
}

inline StageLoop findStage(DType result) { return result == DType::Int16 ? widen : makeUnsigned; }

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
