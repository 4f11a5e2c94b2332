#pragma once

#include "runtime/kernels/loops/vectors-inl.h"

// Loops that move or compare int8 pixels.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

inline void interleave(const int8_t* from, int64_t planes, int64_t stride, int64_t count,
                       int8_t* pixels) {
  const hn::ScalableTag<uint8_t> tag;
  constexpr int64_t kBytes = hn::MaxLanes(tag);
  int64_t first = 0;
  for (; planes == 3 && first + kBytes <= count; first += kBytes) {
    const auto* red = reinterpret_cast<const uint8_t*>(from) + first;
    hn::StoreInterleaved3(hn::LoadU(tag, red), hn::LoadU(tag, red + stride),
                          hn::LoadU(tag, red + 2 * stride), tag,
                          reinterpret_cast<uint8_t*>(pixels) + 3 * first);
  }
  for (int64_t plane = 0; plane < planes; ++plane) {
    for (int64_t i = first; i < count; ++i) pixels[i * planes + plane] = from[plane * stride + i];
  }
}

/// The last vector of channels overlaps the one before, so there must be at least one.
template <class Tag>
HWY_INLINE void maxOfWindowsBy(Tag tag, WindowRow row, int8_t* result) {
  constexpr int64_t kBytes = hn::MaxLanes(Tag());
  for (int64_t window = 0; window < row.windows; ++window) {
    for (int64_t next = 0; next < row.channels; next += kBytes) {
      const int64_t channel = std::min(next, row.channels - kBytes);
      const int8_t* line = row.first + window * row.windowStep + channel;
      auto largest = hn::Set(tag, INT8_MIN);
      for (int64_t y = 0; y < row.tapRows; ++y) {
        for (int64_t x = 0; x < row.tapColumns; ++x) {
          largest =
              hn::Max(largest, hn::LoadU(tag, line + y * row.tapRowStep + x * row.tapColumnStep));
        }
      }
      hn::StoreU(largest, tag, result + window * row.channels + channel);
    }
  }
}

inline void maxOfWindows(const WindowRow& row, int8_t* result) {
  if (row.channels >= 64) return maxOfWindowsBy(hn::CappedTag<int8_t, 64>(), row, result);
  if (row.channels >= 16) return maxOfWindowsBy(hn::CappedTag<int8_t, 16>(), row, result);
  maxOfWindowsBy(hn::CappedTag<int8_t, 1>(), row, result);
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
