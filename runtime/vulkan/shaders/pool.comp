#version 450
#extension GL_GOOGLE_include_directive : require

// The largest or the mean of each window, for four channels.

#include "params.glsl"
#include "indexing.glsl"
#include "results.glsl"

const int kMax = 0;

// The first entry and the count of each row's window, then of each column's; then for a mean the
// multiplier of each pixel.
layout(std430, binding = 4) readonly buffer Table { int table[]; };

shared ivec4 shares[64];

ivec4 combine(ivec4 a, ivec4 b) { return kFunction == kMax ? max(a, b) : a + b; }

void main() {
  int item = kIsSpread ? workgroupIndex() : itemIndex();
  if (item >= p.items) return;
  int height = p.result[kHeight].x;
  int width = p.result[kWidth].x;
  int quad = takeIndex(item, quadsOf(p.result[kChannels].x));
  int x = takeIndex(item, width);
  int y = takeIndex(item, height);
  ivec2 start = ivec2(table[2 * y], table[2 * (height + x)]);
  ivec2 count = ivec2(table[2 * y + 1], table[2 * (height + x) + 1]);

  int image = offsetOf(p.first[kBatch], item) + quad * p.first[kChannels].y;
  int thread = kIsSpread ? int(gl_LocalInvocationID.x) : 0;
  ivec4 total = ivec4(kFunction == kMax ? -128 : 0);
  for (int tap = thread; tap < count.x * count.y; tap += kIsSpread ? 64 : 1) {
    ivec2 at = start + ivec2(tap / count.y, tap % count.y) * p.dilation;
    int offset = image + offsetOf(p.first[kHeight], at.x) + offsetOf(p.first[kWidth], at.y);
    total = combine(total, unpackLevels(firstWords[offset >> 2]));
  }
  if (kIsSpread) {
    shares[thread] = total;
    barrier();
    if (thread > 0) return;
    for (int i = 1; i < 64; ++i) total = combine(total, shares[i]);
  }
  if (kFunction != kMax) {
    uint multiplier = uint(table[2 * (height + width) + y * width + x]);
    total = finish(multiply(floatOf(total - p.firstZero * count.x * count.y), multiplier));
  }
  storeChannels(offsetOf(p.result[kBatch], item) + offsetOf(p.result[kHeight], y) +
                    offsetOf(p.result[kWidth], x), quad, total);
}
