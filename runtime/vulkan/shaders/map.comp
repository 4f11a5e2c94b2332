#version 450
#extension GL_GOOGLE_include_directive : require

// Element-wise ops and copies, from any layouts to any other. An invocation makes four elements.

#include "params.glsl"
#include "indexing.glsl"
#include "results.glsl"

// As `MapFunction` in dispatch.h.
const int kCopy = 0;
const int kInsert = 1;
const int kScale = 2;
const int kLookup = 3;
const int kAdd = 4;
const int kMul = 5;

layout(std430, binding = 3) readonly buffer Second { int secondWords[]; };

ivec4 gatherFirst(ivec4 at) {
  return ivec4(firstWords[at.x], firstWords[at.y], firstWords[at.z], firstWords[at.w]);
}

ivec4 gatherSecond(ivec4 at) {
  return ivec4(secondWords[at.x], secondWords[at.y], secondWords[at.z], secondWords[at.w]);
}

ivec4 loadFirst(ivec4 offsets) {
  if (kReadsFloat) return gatherFirst(offsets);
  if (kFirstIsAligned) return unpackLevels(firstWords[offsets.x >> 2]);
  return levelsAt(gatherFirst(offsets >> 2), offsets);
}

ivec4 loadSecond(ivec4 offsets) {
  if (kSecondIsAligned) return unpackLevels(secondWords[offsets.x >> 2]);
  return levelsAt(gatherSecond(offsets >> 2), offsets);
}

ivec4 apply(ivec4 first, ivec4 secondOffsets) {
  if (kFunction == kLookup) {
    ivec4 entries = first + 128;
    return kWritesFloat ? gatherSecond(entries) : levelsAt(gatherSecond(entries >> 2), entries);
  }
  if (kReadsFloat) return finish(multiply(uvec4(first), p.firstMultiplier));
  // Levels and their products have few digits, so they convert exactly.
  ivec4 a = first - p.firstZero;
  ivec4 b = kFunction == kScale ? ivec4(1) : loadSecond(secondOffsets) - p.secondZero;
  if (kFunction == kAdd) {
    return finish(addProducts(floatBitsToUint(vec4(a)), p.firstMultiplier, floatBitsToUint(vec4(b)),
                              p.secondMultiplier));
  }
  // Zero times a negative level is -0.
  return finish(multiply(floatBitsToUint(vec4(a * b)) | (uvec4(a ^ b) & kSign), p.firstMultiplier));
}

void main() {
  int item = itemIndex();
  if (item >= p.items) return;
  int elements = 1;
  for (int axis = p.firstAxis; kIsSpread && axis < kAxes; ++axis) elements *= p.result[axis].x;
  ivec4 places = entriesOf(item, elements);

  ivec4 resultOffsets = ivec4(p.resultStart);
  ivec4 firstOffsets = ivec4(0);
  ivec4 secondOffsets = ivec4(0);
  ivec4 outside = ivec4(0);
  for (int axis = kAxes - 1; axis >= p.firstAxis; --axis) {
    int size = p.result[axis].x;
    ivec4 index = kIsSpread            ? takeIndex(places, size)
                  : axis == p.laneAxis ? entriesOf(takeIndex(item, quadsOf(size)), size)
                                       : ivec4(takeIndex(item, size));
    resultOffsets += offsetOf(p.result[axis], index);
    secondOffsets += offsetOf(p.second[axis], index);
    if (kFunction <= kInsert) {
      index = p.source[axis].x + index * p.source[axis].y;
      outside |= ivec4(greaterThanEqual(uvec4(index), uvec4(p.first[axis].x)));
    }
    firstOffsets += offsetOf(p.first[axis], index);
  }

  bvec4 isOutside = notEqual(outside, ivec4(0));
  ivec4 values = loadFirst(mix(firstOffsets, ivec4(0), isOutside));
  if (kFunction == kCopy) {
    values = mix(values, ivec4(p.fill), isOutside);
  } else if (kFunction == kInsert) {
    values = mix(values, unpackLevels(resultWords[resultOffsets.x >> 2]), isOutside);
  } else {
    values = apply(values, secondOffsets);
  }
  store(resultOffsets, values);
}
