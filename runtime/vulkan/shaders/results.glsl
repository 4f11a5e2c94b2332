// Requantization, step by step as on the CPU.

#include "fused.glsl"

// Drivers may assume that no float is NaN, so this looks at the bits.
bvec4 isNotANumber(vec4 x) { return greaterThan(floatBitsToInt(x) & 0x7FFFFFFF, ivec4(0x7F800000)); }

// For an int8 result, rounding twice can matter only next to a tie.
vec4 multiplyAdd(vec4 a, vec4 b, vec4 c) {
  precise vec4 product = a * b;
  precise vec4 sum = product + c;
  vec4 fromTie = abs(fract(sum) - 0.5);
  if (!kWritesFloat && all(greaterThan(fromTie, (abs(product) + abs(sum) + 1.0) * 2.4e-7))) return sum;
  return vec4(fusedExactly(a.x, b.x, c.x), fusedExactly(a.y, b.y, c.y), fusedExactly(a.z, b.z, c.z),
              fusedExactly(a.w, b.w, c.w));
}

// Gives levels, or the bits of floats.
ivec4 finish(vec4 x) {
  vec4 limited = mix(x, vec4(p.lowest), lessThan(x, vec4(p.lowest)));
  limited = mix(limited, vec4(p.highest), greaterThan(x, vec4(p.highest)));
  if (kWritesFloat) return floatBitsToInt(mix(limited, x, isNotANumber(x)));
  return ivec4(roundEven(mix(limited, vec4(p.lowest), isNotANumber(x)))) + p.resultZero;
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
