#pragma once

#include "runtime/kernels/loops/loops.h"
#include "runtime/ops/q8.h"

// Turns a q8 op's real numbers into the units of its result: steps for int8, and 1 for float32.
namespace q8c::kernels {

inline float inResultUnits(double real, const Q8Params& params) {
  return static_cast<float>(isFloat(params.dtype) ? real : real / params.scale);
}

/// It stays finite, so that a sum of zero gives zero.
inline float multiplierFor(double scaleOfSum, const Q8Params& params) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  return std::clamp(inResultUnits(scaleOfSum, params), -kLargest, kLargest);
}

inline ResultRange resultRange(const Q8Params& params) {
  if (isFloat(params.dtype)) return {params.min, params.max, 0};
  const auto limit = [&](float real) {
    return std::clamp(inResultUnits(real, params), static_cast<float>(INT8_MIN - params.zeroPoint),
                      static_cast<float>(INT8_MAX - params.zeroPoint));
  };
  return {limit(params.min), limit(params.max), static_cast<int32_t>(params.zeroPoint)};
}

inline MapParams quantizeParams(const QuantizeOp& op) {
  const ResultRange range{static_cast<float>(op.min - op.zeroPoint),
                          static_cast<float>(op.max - op.zeroPoint),
                          static_cast<int32_t>(op.zeroPoint)};
  return {.aMultiplier = 1 / op.scale, .range = range};
}

}  // namespace q8c::kernels
