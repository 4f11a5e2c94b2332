#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_spirv_intrinsics : require

// A convolution with one input and one output in each group. Its weights are widened to words.

#include "params.glsl"
#include "indexing.glsl"
#include "results.glsl"
#include "products.glsl"
#include "windows.glsl"

void main() {
  if (itemIndex() >= p.items) return;
  Place place = placeOf(itemIndex());
  int quads = quadsOf(p.result[kChannels].x);
  for (int row = 0; row < p.window.x; ++row) {
    for (int column = 0; column < p.window.y; ++column) {
      bvec4 isInside;
      ivec4 pixels = tapPixelsOf(place, row, column, isInside);
      ivec4 words = loadTap(pixels, isInside, place.quad);
      ivec4 tap = weights[(1 + row * p.window.y + column) * quads + place.quad];
      tile[0] += unpackLevels(words.x) * tap;
      tile[1] += unpackLevels(words.y) * tap;
      tile[2] += unpackLevels(words.z) * tap;
      tile[3] += unpackLevels(words.w) * tap;
    }
  }
  storeTile(resultPixelsOf(place), place.quad, -p.firstZero * weights[place.quad]);
}
