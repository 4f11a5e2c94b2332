// Requantization, step by step as on the CPU. Floats travel as their bits.

#include "exact.glsl"

// Computes a * b + c * d in the device's floats, and tells whether that gives the CPU's levels.
// However the device rounds, a step is off by at most 2^-23 of its result. With the conversion of
// `a` and the CPU's own rounding, the sum is then within 2^-23 * (3 |a * b| + 2.5 |sum|) of the
// CPU's, which matters only next to a tie. Factors below 2^60 cannot overflow, and a flushed
// subnormal changes a product by less than 2^-66.
bool estimate(uvec4 a, uvec4 b, uvec4 c, uvec4 d, out uvec4 result) {
  uvec4 largest = max(max(a & kMagnitude, b & kMagnitude), max(c & kMagnitude, d & kMagnitude));
  if (kWritesFloat || any(greaterThanEqual(largest, uvec4(kOne + (60u << 23))))) return false;
  precise vec4 product = uintBitsToFloat(a) * uintBitsToFloat(b);
  precise vec4 sum = product + uintBitsToFloat(c) * uintBitsToFloat(d);
  precise vec4 fromTie = abs(fract(sum) - 0.5);
  result = floatBitsToUint(sum);
  return all(greaterThan(fromTie, (abs(product) + abs(sum) + 1.0) * 4.8e-7));
}

uvec4 multiply(uvec4 x, uint multiplier) {
  uvec4 result;
  if (estimate(x, uvec4(multiplier), uvec4(0u), uvec4(0u), result)) return result;
  return multiplyExactly(x, multiplier);
}

uvec4 multiplyAdd(ivec4 sums, uvec4 multipliers, uvec4 biases) {
  uvec4 result;
  if (estimate(floatBitsToUint(vec4(sums)), multipliers, biases, uvec4(kOne), result)) return result;
  return fusedExactly(floatOf(sums), multipliers, biases);
}

// The second product is rounded, and the first is fused with the addition.
uvec4 addProducts(uvec4 a, uint aMultiplier, uvec4 b, uint bMultiplier) {
  uvec4 result;
  if (estimate(a, uvec4(aMultiplier), b, uvec4(bMultiplier), result)) return result;
  return fusedExactly(a, uvec4(aMultiplier), multiplyExactly(b, bMultiplier));
}

// Gives levels, or the bits of floats.
ivec4 finish(uvec4 x) {
  uvec4 lowest = uvec4(p.lowest);
  uvec4 highest = uvec4(p.highest);
  uvec4 limited = mix(x, lowest, lessThan(rankOf(x), rankOf(lowest)));
  limited = mix(limited, highest, greaterThan(rankOf(x), rankOf(highest)));
  limited = mix(limited, kWritesFloat ? x : lowest, greaterThan(x & kMagnitude, uvec4(kInfinity)));
  return kWritesFloat ? ivec4(limited) : nearestInteger(limited) + p.resultZero;
}

// Levels fill the word of the first offset. Lanes beyond an axis's end must repeat an offset.
void store(ivec4 offsets, ivec4 values) {
  if (kWritesFloat) {
    resultWords[offsets.x] = values.x;
    if (offsets.y != offsets.x) resultWords[offsets.y] = values.y;
    if (offsets.z != offsets.y) resultWords[offsets.z] = values.z;
    if (offsets.w != offsets.z) resultWords[offsets.w] = values.w;
  } else {
    resultWords[offsets.x >> 2] = packLevels(values);
  }
}

void storeChannels(int pixel, int quad, ivec4 values) {
  store(pixel + offsetOf(p.result[kChannels], entriesOf(quad, p.result[kChannels].x)), values);
}
