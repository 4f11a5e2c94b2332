#pragma once

#include "runtime/kernels/loops/requantize-inl.h"

HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

template <class T>
void slabLoop(const void* pixels, int64_t count, int64_t stride, int64_t channels,
              int32_t zeroPoint, float* slab) {
  const IntVec offset = splatInt(zeroPoint);
  forPanelVectors(count, channels,
                  [&](int64_t pixel, int64_t channel, int64_t lanes) Q8C_VECTOR_LAMBDA {
                    const T* from = static_cast<const T*>(pixels) + pixel * stride + channel;
                    float* to = slab + pixel * kPanelColumns + channel;
                    if constexpr (std::is_floating_point_v<T>) {
                      hn::Store(loadSome(FloatTag(), from, lanes), FloatTag(), to);
                    } else {
                      hn::Store(loadLevels(from, lanes, offset), FloatTag(), to);
                    }
                  });
}

inline SlabLoop findSlab(DType dtype) {
  return isFloat(dtype) ? slabLoop<float> : slabLoop<int8_t>;
}

/// Computes `Vectors` vectors of channels for one group of pixels.
template <int Vectors>
HWY_INLINE void depthwiseGroup(const DepthwiseRow& row, const float* slab, const float* tap,
                               float* result) {
  constexpr int kSums = kDepthwisePixels * Vectors;
  FloatVec sums[kSums];
  HWY_UNROLL(8)
  for (int i = 0; i < kSums; ++i) sums[i] = splat(0);
  for (int64_t y = 0; y < row.tapRows; ++y) {
    const float* pixels = slab + y * row.tapRowStep * kPanelColumns;
    for (int64_t x = 0; x < row.tapColumns; ++x, tap += kPanelColumns) {
      const float* first = pixels + x * row.tapColumnStep * kPanelColumns;
      HWY_UNROLL(8)
      for (int i = 0; i < kSums; ++i) {
        const int64_t channel = i % Vectors * kLanes;
        const float* pixel = first + i / Vectors * row.pixelStep * kPanelColumns;
        sums[i] = hn::MulAdd(hn::Load(FloatTag(), pixel + channel),
                             hn::Load(FloatTag(), tap + channel), sums[i]);
      }
    }
  }
  HWY_UNROLL(8)
  for (int i = 0; i < kSums; ++i) {
    hn::Store(sums[i], FloatTag(), result + i / Vectors * kPanelColumns + i % Vectors * kLanes);
  }
}

inline void depthwise(const DepthwiseRow& given) {
  constexpr int kVectors = kLanes < kPanelColumns ? 2 : 1;
  // Vector stores may alias anything, so only a copy can stay in registers.
  const DepthwiseRow row = given;
  for (int64_t pixel = 0; pixel < row.pixels; pixel += kDepthwisePixels) {
    for (int64_t channel = 0; channel < kPanelColumns; channel += kVectors * kLanes) {
      depthwiseGroup<kVectors>(row, row.slab + pixel * row.pixelStep * kPanelColumns + channel,
                               row.taps + channel, row.sums + pixel * kPanelColumns + channel);
    }
  }
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
