// The passes over elements that surround a 16-bit op, in forms that compilers vectorize.

#include <bit>

#include "runtime/kernels/wide.h"

namespace q8c::kernels {

Extent quantizeWide(const float* values, int64_t count, const QuantizeOp& op, int16_t* levels) {
  // Adding this leaves no bits for a fraction, so it rounds to even.
  constexpr float kRounder = 0x1.8p23F;
  const float inverse = 1 / op.scale;
  const auto lowest = static_cast<float>(op.min - op.zeroPoint);
  const auto highest = static_cast<float>(op.max - op.zeroPoint);
  const int32_t offset = static_cast<int32_t>(op.zeroPoint) - std::bit_cast<int32_t>(kRounder);
  // The bits of floats of one sign are ordered as their magnitudes, with NaN above infinity.
  int32_t above = 0;
  int32_t below = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<int32_t>(values[i]);
    above = std::max(above, bits);
    below = std::max(below, bits ^ INT32_MIN);
    const float steps = std::min(highest, std::max(lowest, values[i] * inverse));
    levels[i] = static_cast<int16_t>(std::bit_cast<int32_t>(steps + kRounder) + offset);
  }
  const auto magnitude = [](int32_t bits) {
    return std::bit_cast<float>(std::min(bits, std::bit_cast<int32_t>(kInfinity)));
  };
  return {-magnitude(below), magnitude(above)};
}

void dequantizeWide(const int16_t* levels, int64_t count, float scale, int64_t zeroPoint,
                    float* values) {
  const auto zero = static_cast<int32_t>(zeroPoint);
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<float>(levels[i] - zero) * scale;
}

void splitLevels(const int16_t* levels, int64_t count, int8_t* __restrict highs,
                 int8_t* __restrict lows) {
  for (int64_t i = 0; i < count; ++i) {
    highs[i] = static_cast<int8_t>(levels[i] >> 8);
    lows[i] = static_cast<int8_t>((levels[i] & UINT8_MAX) + INT8_MIN);
  }
}

void addAndClamp(float* __restrict sums, const float* terms, int64_t count, float min, float max) {
  for (int64_t i = 0; i < count; ++i)
    sums[i] = std::min(std::max(terms != nullptr ? sums[i] + terms[i] : sums[i], min), max);
}

}  // namespace q8c::kernels
