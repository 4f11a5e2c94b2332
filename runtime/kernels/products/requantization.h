#pragma once

#include <cmath>

#include "q8c/runtime/ops/q8.h"
#include "runtime/kernels/loops/loops.h"

// Turns a q8 op's real numbers into the units of its result: steps for int8, and 1 for float32.
namespace q8c::kernels {

/// What the levels of an int8 tensor stand for.
struct Quantization {
  float scale;
  int32_t zeroPoint;
};

/// PT2E's choose_qparams. As there, each step is one float32 operation. A range that is not finite
/// gets a scale of NaN, which reaches all that is computed from its levels.
[[gnu::always_inline]] inline Quantization quantizationFor(Extent extent,
                                                           const DynamicRoundOp& op) {
  const auto steps = static_cast<float>(op.max - op.min);
  const float width = op.symmetric ? std::max(-extent.min, extent.max) : extent.max - extent.min;
  if (!std::isfinite(width)) return {std::numeric_limits<float>::quiet_NaN(), 0};
  if (op.symmetric) return {std::max(width / (steps / 2), op.eps), 0};
  const float scale = std::max(width / steps, op.eps);
  const int64_t zeroPoint = op.min - static_cast<int64_t>(std::nearbyint(extent.min / scale));
  return {scale, static_cast<int32_t>(std::clamp(zeroPoint, op.min, op.max))};
}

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

/// Those of the two operands. A product takes the first alone, and a difference negates the second.
inline std::pair<float, float> multipliersOf(const Q8<BinaryOp>& op) {
  const double aScale = op.params.aScale;
  const double bScale = op.params.bScales[0];
  return {multiplierFor(op.op.fn == BinaryFn::Mul ? aScale * bScale : aScale, op.params),
          multiplierFor(op.op.fn == BinaryFn::Sub ? -bScale : bScale, op.params)};
}

inline MapParams quantizeParams(const QuantizeOp& op) {
  const ResultRange range{static_cast<float>(op.min - op.zeroPoint),
                          static_cast<float>(op.max - op.zeroPoint),
                          static_cast<int32_t>(op.zeroPoint)};
  return {.aMultiplier = 1 / op.scale, .range = range};
}

}  // namespace q8c::kernels
