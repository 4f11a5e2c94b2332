#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_spirv_intrinsics : require

// Any convolution. With groups, a quad of outputs reads the words that any of its channels needs,
// and the weights are zero for the inputs of other groups.

#include "params.glsl"
#include "indexing.glsl"
#include "results.glsl"
#include "products.glsl"
#include "windows.glsl"

void main() {
  if (itemIndex() >= p.items) return;
  Place place = placeOf(itemIndex());
  int quads = quadsOf(p.result[kChannels].x);
  int firstWord = (place.quad * 4 / p.groupOutputs * p.groupInputs) >> 2;
  int words = min(p.wordsPerTap, quadsOf(p.first[kChannels].x) - firstWord);
  for (int row = 0; row < p.window.x; ++row) {
    for (int column = 0; column < p.window.y; ++column) {
      bvec4 isInside;
      ivec4 pixels = tapPixelsOf(place, row, column, isInside);
      int line = 1 + (row * p.window.y + column) * p.wordsPerTap;
      for (int i = 0; i < words; ++i)
        accumulate(loadTap(pixels, isInside, firstWord + i), weights[(line + i) * quads + place.quad]);
    }
  }
  storeTile(resultPixelsOf(place), place.quad, -p.firstZero * weights[place.quad]);
}
