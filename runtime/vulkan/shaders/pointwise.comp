#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_spirv_intrinsics : require

// A linear layer or a 1x1 convolution. All axes but the last are rows.

#include "params.glsl"
#include "indexing.glsl"
#include "results.glsl"
#include "products.glsl"

// As in windows.glsl.
layout(std430, binding = 3) readonly buffer Weights { ivec4 weights[]; };

void main() {
  int item = itemIndex();
  if (item >= p.items) return;
  int quads = quadsOf(p.result[kChannels].x);
  int quad = takeIndex(item, quads);
  int rowCount = 1;
  for (int axis = p.firstAxis; axis < kChannels; ++axis) rowCount *= p.result[axis].x;
  ivec4 rest = entriesOf(item, rowCount);
  ivec4 rows = ivec4(0);
  ivec4 pixels = ivec4(0);
  for (int axis = kWidth; axis >= p.firstAxis; --axis) {
    ivec4 index = takeIndex(rest, p.result[axis].x);
    rows += offsetOf(p.first[axis], index);
    pixels += offsetOf(p.result[axis], index);
  }
  for (int i = 0; i < p.wordsPerTap; ++i)
    accumulate(loadFirst(rows + i * p.first[kChannels].y), weights[(1 + i) * quads + quad]);
  storeTile(pixels, quad, -p.firstZero * weights[quad]);
}
