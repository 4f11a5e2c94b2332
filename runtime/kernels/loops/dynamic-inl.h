#pragma once

#include <bit>

#include "runtime/kernels/loops/requantize-inl.h"
#include "runtime/kernels/products/requantization.h"

// Quantization with scales that come from the values. All instruction sets agree bit for bit.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

using BitsTag = hn::Rebind<uint32_t, FloatTag>;

/// The extent of each lane. As integers, the floats of one sign are ordered by magnitude with NaN
/// last, so integer maxima find both ends and every NaN.
struct LaneExtents {
  hn::Vec<BitsTag> lowest;
  IntVec highest;

  static HWY_INLINE LaneExtents ofZero() {
    return {hn::BitCast(BitsTag(), splat(-0.0F)), splatInt(0)};
  }

  HWY_INLINE void include(FloatVec x) {
    lowest = hn::Max(lowest, hn::BitCast(BitsTag(), x));
    highest = hn::Max(highest, hn::BitCast(IntTag(), x));
  }
};

HWY_INLINE Extent extentFromBits(uint32_t lowest, int32_t highest) {
  const Extent ends{std::bit_cast<float>(lowest), std::bit_cast<float>(highest)};
  return ends.min <= ends.max ? ends : Extent{-kInfinity, kInfinity};
}

HWY_INLINE Extent extentOf(const LaneExtents& ends) {
  return extentFromBits(largestLane(BitsTag(), ends.lowest), largestLane(IntTag(), ends.highest));
}

HWY_INLINE Extent extent(const float* row, int64_t count) {
  LaneExtents ends = LaneExtents::ofZero();
  forVectors(count, [&](int64_t i, int64_t lanes)
                        Q8C_VECTOR_LAMBDA { ends.include(loadSome(FloatTag(), row + i, lanes)); });
  return extentOf(ends);
}

template <class Level>
Extent quantizeAndMeasure(const float* x, int64_t count, const MapParams& params, void* levels) {
  const FloatVec multiplier = splat(params.aMultiplier);
  LaneExtents ends = LaneExtents::ofZero();
  storeRow(ResultStore<Level>(params.range), static_cast<Level*>(levels), count,
           [&](int64_t i, int64_t lanes) Q8C_VECTOR_LAMBDA {
             const FloatVec values = loadSome(FloatTag(), x + i, lanes);
             ends.include(values);
             return values * multiplier;
           });
  return extentOf(ends);
}

inline MeasuringQuantizer findQuantizeAndMeasure(DType levels) {
  return levels == DType::Int16 ? quantizeAndMeasure<int16_t> : quantizeAndMeasure<int8_t>;
}

/// Rounds each lane to its level less its zero point.
struct LaneRounding {
  FloatVec scales;
  FloatVec multipliers;
  FloatVec min;
  FloatVec max;

  static HWY_INLINE LaneRounding of(FloatVec scales, FloatVec zeroPoints,
                                    const DynamicRoundOp& op) {
    return {scales, splat(1) / scales, splat(static_cast<float>(op.min)) - zeroPoints,
            splat(static_cast<float>(op.max)) - zeroPoints};
  }

  [[nodiscard]] HWY_INLINE IntVec levels(FloatVec x) const {
    // In this order, Max turns a NaN into the minimum.
    const FloatVec rounded = hn::Min(hn::Max(x * multipliers, min), max) + splat(kRounder);
    return hn::BitCast(IntTag(), rounded) - splatInt(kRounderBits);
  }
};

/// Writes one row of `to`, whose floats come from value(index, lanes).
template <class Level, class Value>
HWY_INLINE void quantizeRow(Quantization chosen, const DynamicRoundOp& op, const LevelRows& to,
                            int64_t row, int64_t length, Value value) {
  auto* levels = reinterpret_cast<Level*>(to.first + row * to.rowBytes);
  to.scales[row] = chosen.scale;
  to.offsets[row] = chosen.zeroPoint + kByteOffset;
  const MapParams params = quantizeParams({chosen.scale, chosen.zeroPoint, op.min, op.max});
  const FloatVec multiplier = splat(params.aMultiplier);
  const auto scaled = [&](int64_t i, int64_t lanes)
                          Q8C_VECTOR_LAMBDA { return value(i, lanes) * multiplier; };
  if constexpr (sizeof(Level) == 1) {
    storeRow(ResultStore<int8_t>(params.range, true), levels, length, scaled);
  } else {
    storeRow(ResultStore<int16_t>({params.range.min, params.range.max}), levels, length, scaled);
  }
}

template <class Level>
void quantizeRows(const FloatRows& given, const DynamicRoundOp& givenOp, const LevelRows& givenTo) {
  // Stores of int8 may alias anything, so only copies can stay in registers.
  const FloatRows x = given;
  const DynamicRoundOp op = givenOp;
  const LevelRows to = givenTo;
  // A scale waits for a chain of divisions. Short rows overlap theirs, as many as the cache holds.
  constexpr int64_t kMostRows = 16;
  const int64_t step = std::clamp<int64_t>(2048 / (x.length + 1), 1, kMostRows);
  for (int64_t first = 0; first < x.rows; first += step) {
    const int64_t count = std::min(step, x.rows - first);
    Extent extents[kMostRows];
    Quantization chosen[kMostRows];
    for (int64_t i = 0; i < count; ++i)
      extents[i] = extent(x.first + (first + i) * x.stride, x.length);
    for (int64_t i = 0; i < count; ++i) chosen[i] = quantizationFor(extents[i], op);
    for (int64_t i = 0; i < count; ++i) {
      const float* row = x.first + (first + i) * x.stride;
      quantizeRow<Level>(chosen[i], op, to, first + i, x.length,
                         [&](int64_t at, int64_t lanes)
                             Q8C_VECTOR_LAMBDA { return loadSome(FloatTag(), row + at, lanes); });
    }
  }
}

inline QuantizeRowsLoop findQuantizeRows(DType levels) {
  return levels == DType::Int16 ? quantizeRows<int16_t> : quantizeRows<int8_t>;
}

/// Chooses for the `lanes` columns that start at `column`.
HWY_INLINE LaneRounding roundingOf(const FloatColumns& x, int64_t column, int64_t lanes,
                                   const DynamicRoundOp& op) {
  LaneExtents ends = LaneExtents::ofZero();
  for (int64_t row = 0; row < x.rows; ++row) {
    ends.include(loadSome(FloatTag(), x.first + row * x.stride + column, lanes));
  }
  if (op.symmetric) {
    // As quantizationFor() does. NaN and infinity have the largest bits.
    const auto magnitudes =
        hn::Max(hn::BitCast(IntTag(), hn::Abs(hn::BitCast(FloatTag(), ends.lowest))), ends.highest);
    const auto isFinite = magnitudes < hn::BitCast(IntTag(), splat(kInfinity));
    const FloatVec scales =
        hn::BitCast(FloatTag(), magnitudes) / splat(static_cast<float>(op.max - op.min) / 2);
    return LaneRounding::of(
        hn::IfThenElse(hn::RebindMask(FloatTag(), isFinite), hn::Max(scales, splat(op.eps)),
                       splat(std::numeric_limits<float>::quiet_NaN())),
        splat(0), op);
  }
  uint32_t lowest[kLanes];
  int32_t highest[kLanes];
  hn::StoreU(ends.lowest, BitsTag(), lowest);
  hn::StoreU(ends.highest, IntTag(), highest);
  float scales[kLanes];
  float zeroPoints[kLanes];
  for (int64_t lane = 0; lane < kLanes; ++lane) {
    const Quantization chosen = quantizationFor(extentFromBits(lowest[lane], highest[lane]), op);
    scales[lane] = chosen.scale;
    zeroPoints[lane] = static_cast<float>(chosen.zeroPoint);
  }
  return LaneRounding::of(hn::LoadU(FloatTag(), scales), hn::LoadU(FloatTag(), zeroPoints), op);
}

template <int Bits>
void quantizeColumns(const FloatColumns& given, const DynamicRoundOp& op, std::byte* panel,
                     float* scales) {
  const FloatColumns x = given;
  forVectors(x.columns, [&](int64_t column, int64_t lanes) Q8C_VECTOR_LAMBDA {
    const LaneRounding rounding = roundingOf(x, column, lanes, op);
    hn::StoreU(rounding.scales, FloatTag(), scales + column);
    const auto levelsOf = [&](int64_t row) Q8C_VECTOR_LAMBDA {
      return rounding.levels(loadSome(FloatTag(), x.first + row * x.stride + column, lanes));
    };
    auto* words = reinterpret_cast<int32_t*>(panel) + column;
    constexpr int kPerWord = 32 / Bits;
    for (int64_t row = 0; row < x.rows; row += kPerWord, words += kPanelColumns) {
      IntVec word = splatInt(0);
      for (int i = kPerWord - 1; i >= 0; --i) {
        word = hn::ShiftLeft<Bits>(word);
        if (row + i < x.rows)
          word = hn::Or(word, hn::And(levelsOf(row + i), splatInt((1 << Bits) - 1)));
      }
      hn::StoreU(word, IntTag(), words);
    }
  });
}

inline QuantizeColumnsLoop findQuantizeColumns(DType levels) {
  return levels == DType::Int16 ? quantizeColumns<16> : quantizeColumns<8>;
}

inline void roundColumns(const FloatColumns& given, const DynamicRoundOp& op, float* result) {
  const FloatColumns x = given;
  forVectors(x.columns, [&](int64_t column, int64_t lanes) Q8C_VECTOR_LAMBDA {
    const LaneRounding rounding = roundingOf(x, column, lanes, op);
    for (int64_t at = column; at < x.rows * x.stride; at += x.stride) {
      const IntVec levels = rounding.levels(loadSome(FloatTag(), x.first + at, lanes));
      storeSome(hn::ConvertTo(FloatTag(), levels) * rounding.scales, FloatTag(), result + at,
                lanes);
    }
  });
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
