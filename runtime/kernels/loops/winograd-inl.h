#pragma once

#include "runtime/kernels/loops/vectors-inl.h"

// Winograd's transforms of one axis, on integers that wrap. The weights' side is in winograd.cpp.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

using ShortTag = hn::CappedTag<int16_t, kPointChannels>;
using ShortVec = hn::Vec<ShortTag>;

struct Winograd2 {
  static constexpr int kOutputs = 2;

  static HWY_INLINE void input(const ShortVec* d, ShortVec* points) {
    points[0] = d[0] - d[2];
    points[1] = d[1] + d[2];
    points[2] = d[2] - d[1];
    points[3] = d[1] - d[3];
  }

  static HWY_INLINE void output(const IntVec* m, IntVec* y) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] - m[3];
  }

  /// Both axes leave 4y.
  static HWY_INLINE IntVec unscale(IntVec scaled) { return hn::ShiftRight<2>(scaled); }
};

struct Winograd4 {
  static constexpr int kOutputs = 4;

  static HWY_INLINE void input(const ShortVec* d, ShortVec* points) {
    const ShortVec even = d[4] - d[2];
    const ShortVec odd = d[3] - d[1];
    const ShortVec steepEven = d[4] - hn::ShiftLeft<2>(d[2]);
    const ShortVec steepOdd = d[3] - hn::ShiftLeft<2>(d[1]);
    points[0] = hn::ShiftLeft<2>(d[0] - d[2]) + even;
    points[1] = steepEven + steepOdd;
    points[2] = steepEven - steepOdd;
    points[3] = even + (odd + odd);
    points[4] = even - (odd + odd);
    points[5] = d[5] - d[3] - hn::ShiftLeft<2>(odd);
  }

  static HWY_INLINE void output(const IntVec* m, IntVec* y) {
    const IntVec innerSum = m[1] + m[2];
    const IntVec innerGap = m[1] - m[2];
    const IntVec outerSum = m[3] + m[4];
    const IntVec outerGap = m[3] - m[4];
    const IntVec twiceOuterGap = outerGap + outerGap;
    y[0] = m[0] + innerSum + outerSum;
    y[1] = innerGap + twiceOuterGap;
    y[2] = innerSum + hn::ShiftLeft<2>(outerSum);
    // The last point's weights lack a factor of 4, so that they fit in int16.
    y[3] = innerGap + hn::ShiftLeft<2>(twiceOuterGap + m[5]);
  }

  /// Both axes leave 576y = 9 * 64y modulo 2^32, where 9 has an inverse.
  static HWY_INLINE IntVec unscale(IntVec scaled) {
    return hn::ShiftRight<6>(scaled * splatInt(0x38E38E39));
  }
};

template <class Transform>
void winogradInput(const int16_t* pixels, int64_t rowStride, int64_t channels, int16_t* points,
                   int64_t pointStride) {
  constexpr int kSide = Transform::kOutputs + 2;
  const ShortTag tag;
  for (int64_t channel = 0; channel < channels; channel += hn::MaxLanes(tag)) {
    ShortVec columns[kSide][kSide];
    ShortVec line[kSide];
    HWY_UNROLL(6)
    for (int x = 0; x < kSide; ++x) {
      HWY_UNROLL(6)
      for (int y = 0; y < kSide; ++y) {
        line[y] = hn::LoadU(tag, pixels + y * rowStride + x * channels + channel);
      }
      Transform::input(line, columns[x]);
    }
    HWY_UNROLL(6)
    for (int y = 0; y < kSide; ++y) {
      HWY_UNROLL(6)
      for (int x = 0; x < kSide; ++x) line[x] = columns[x][y];
      ShortVec row[kSide];
      Transform::input(line, row);
      HWY_UNROLL(6)
      for (int x = 0; x < kSide; ++x) {
        hn::Store(row[x], tag, points + (y * kSide + x) * pointStride + channel);
      }
    }
  }
}

template <class Transform>
void winogradOutput(const int32_t* points, int64_t pointStride, int32_t* sums,
                    int64_t sumRowStride) {
  constexpr int kOutputs = Transform::kOutputs;
  constexpr int kSide = kOutputs + 2;
  const IntTag tag;
  for (int64_t channel = 0; channel < kPanelColumns; channel += kLanes) {
    IntVec columns[kSide][kOutputs];
    IntVec line[kSide];
    HWY_UNROLL(6)
    for (int x = 0; x < kSide; ++x) {
      HWY_UNROLL(6)
      for (int y = 0; y < kSide; ++y) {
        line[y] = hn::Load(tag, points + (y * kSide + x) * pointStride + channel);
      }
      Transform::output(line, columns[x]);
    }
    HWY_UNROLL(4)
    for (int y = 0; y < kOutputs; ++y) {
      HWY_UNROLL(6)
      for (int x = 0; x < kSide; ++x) line[x] = columns[x][y];
      IntVec row[kOutputs];
      Transform::output(line, row);
      HWY_UNROLL(4)
      for (int x = 0; x < kOutputs; ++x) {
        hn::Store(Transform::unscale(row[x]), tag,
                  sums + y * sumRowStride + x * kPanelColumns + channel);
      }
    }
  }
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
