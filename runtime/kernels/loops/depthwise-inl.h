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

/// `Step` is the row's pixelStep, or 0 for any.
template <int Pixels, int Step>
void convolveGroups(const DepthwiseRow& given) {
  // Vector stores may alias anything, so only a copy can stay in registers.
  const DepthwiseRow row = given;
  const FloatTag tag;
  const int64_t step = (Step > 0 ? Step : row.pixelStep) * kPanelColumns;
  for (int64_t pixel = 0; pixel < row.pixels; pixel += Pixels) {
    for (int64_t channel = 0; channel < kPanelColumns; channel += kLanes) {
      FloatVec sums[Pixels];
      unrolled<Pixels>([&](int i) Q8C_VECTOR_LAMBDA { sums[i] = splat(0); });
      const float* first = row.slab + pixel * step + channel;
      const float* line = row.weights + channel;
      for (const int64_t tap : row.taps) {
        const FloatVec weights = hn::Load(tag, line);
        line += kPanelColumns;
        unrolled<Pixels>([&](int i) Q8C_VECTOR_LAMBDA {
          sums[i] = hn::MulAdd(hn::Load(tag, first + tap + i * step), weights, sums[i]);
        });
      }
      unrolled<Pixels>([&](int i) Q8C_VECTOR_LAMBDA {
        hn::Store(sums[i], tag, row.sums + (pixel + i) * kPanelColumns + channel);
      });
    }
  }
}

inline void depthwise(const DepthwiseRow& row) {
  const bool bySevens = depthwiseGroupFor(row.pixels, row.pixelStep) == 7;
  if (row.pixelStep == 1) return (bySevens ? convolveGroups<7, 1> : convolveGroups<8, 1>)(row);
  if (row.pixelStep == 2) return (bySevens ? convolveGroups<7, 2> : convolveGroups<8, 2>)(row);
  convolveGroups<8, 0>(row);
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
