// What the convolutions share. Neighbouring invocations take neighbouring pixels.

// A line of weights holds a word for each of four channels. Their sums come first.
layout(std430, binding = 3) readonly buffer Weights { ivec4 weights[]; };

struct Place {
  int image;
  int y;
  ivec4 x;
  int quad;
};

Place placeOf(int item) {
  Place place;
  place.x = entriesOf(takeIndex(item, quadsOf(p.result[kWidth].x)), p.result[kWidth].x);
  place.y = takeIndex(item, p.result[kHeight].x);
  place.quad = takeIndex(item, quadsOf(p.result[kChannels].x));
  place.image = item;
  return place;
}

ivec4 resultPixelsOf(Place place) {
  return offsetOf(p.result[kBatch], place.image) + offsetOf(p.result[kHeight], place.y) +
         offsetOf(p.result[kWidth], place.x);
}

// The offsets of the pixels under one tap. Those in the padding are 0, and not `isInside`.
ivec4 tapPixelsOf(Place place, int tapRow, int tapColumn, out bvec4 isInside) {
  int y = place.y * p.stride.x - p.padding.x + tapRow * p.dilation.x;
  ivec4 x = place.x * p.stride.y - p.padding.y + tapColumn * p.dilation.y;
  isInside = uint(y) < uint(p.first[kHeight].x) ? lessThan(uvec4(x), uvec4(p.first[kWidth].x))
                                                : bvec4(false);
  int row = offsetOf(p.first[kBatch], place.image) + offsetOf(p.first[kHeight], y);
  return mix(ivec4(0), row + offsetOf(p.first[kWidth], x), isInside);
}

// The padding holds the zero point.
ivec4 loadTap(ivec4 pixels, bvec4 isInside, int quad) {
  ivec4 words = loadFirst(pixels + quad * p.first[kChannels].y);
  return mix(ivec4(packLevels(ivec4(p.firstZero))), words, isInside);
}
