#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_spirv_intrinsics : require

// Any matmul, with batches that broadcast. The second operand is [..., columns, depth].

#include "params.glsl"
#include "indexing.glsl"
#include "results.glsl"
#include "products.glsl"

layout(std430, binding = 3) readonly buffer Second { int secondWords[]; };

void main() {
  int item = itemIndex();
  if (item >= p.items) return;
  int quad = takeIndex(item, quadsOf(p.result[kChannels].x));
  ivec4 row = entriesOf(takeIndex(item, quadsOf(p.result[kWidth].x)), p.result[kWidth].x);
  ivec4 rows = offsetOf(p.first[kWidth], row);
  ivec4 columns = offsetOf(p.second[kWidth], entriesOf(quad, p.result[kChannels].x));
  ivec4 pixels = offsetOf(p.result[kWidth], row);
  for (int axis = kHeight; axis >= p.firstAxis; --axis) {
    int index = takeIndex(item, p.result[axis].x);
    rows += offsetOf(p.first[axis], index);
    columns += offsetOf(p.second[axis], index);
    pixels += offsetOf(p.result[axis], index);
  }

  int depth = p.first[kChannels].x;
  ivec4 rowSums = ivec4(0);
  ivec4 columnSums = ivec4(0);
  for (int i = 0; i < quadsOf(depth); ++i) {
    // The last word may hold anything beyond the depth.
    int ones = int(0x01010101u >> (8 * max(4 * i + 4 - depth, 0)));
    ivec4 a = loadFirst(rows + i * p.first[kChannels].y) & (ones * 255);
    ivec4 at = (columns + i * p.second[kChannels].y) >> 2;
    ivec4 b = ivec4(secondWords[at.x], secondWords[at.y], secondWords[at.z], secondWords[at.w]);
    accumulate(a, b);
    rowSums += dotOf(ones, a);
    columnSums += dotOf(ones, b);
  }
  for (int i = 0; i < 4; ++i) tile[i] -= p.secondZero * rowSums[i];
  storeTile(pixels, quad, p.firstZero * (depth * p.secondZero - columnSums));
}
