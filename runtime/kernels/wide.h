#pragma once

#include "runtime/kernels/factories.h"

// Ops on int16 levels. They are put together from the int8 and float kernels, so each instruction
// set has them, and all give the same bytes.
namespace q8c::kernels {

/// Null unless the op reads or writes quantized values of 16 bits.
KernelPtr makeWide(const Op& op, const Request& request);

/// `count` floats to int16, as QuantizeOp::levelOf() does. Gives their extremes, which are infinite
/// if there is a NaN.
Extent quantizeWide(const float* values, int64_t count, const QuantizeOp& op, int16_t* levels);

void dequantizeWide(const int16_t* levels, int64_t count, float scale, int64_t zeroPoint,
                    float* values);

/// Each level is 256 * high + low + 128.
void splitLevels(const int16_t* levels, int64_t count, int8_t* highs, int8_t* lows);

/// sums = clamp(sums + terms), where `terms` may be null. NaN stays.
void addAndClamp(float* sums, const float* terms, int64_t count, float min, float max);

}  // namespace q8c::kernels
