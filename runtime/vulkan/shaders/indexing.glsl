// The one place that knows where elements lie. Every layout, permutation and broadcast is a set of
// strides, and an element's offset is the sum of those of its axes. Offsets count elements.

// The last four axes of an image. A matrix has its rows on kWidth and its columns on kChannels.
const int kBatch = 4;
const int kHeight = 5;
const int kWidth = 6;
const int kChannels = 7;

const ivec4 kLanes = ivec4(0, 1, 2, 3);

int offsetOf(ivec4 axis, int index) { return (index >> 2) * axis.y + (index & 3) * axis.z; }
ivec4 offsetOf(ivec4 axis, ivec4 index) { return (index >> 2) * axis.y + (index & 3) * axis.z; }

int quadsOf(int count) { return (count + 3) >> 2; }

// Four entries from 4 * quad on. Those beyond the end repeat the last, so all can be read.
ivec4 entriesOf(int quad, int size) { return min(quad * 4 + kLanes, size - 1); }

// Splits the last digit off a number whose digits are indices.
int takeIndex(inout int rest, int size) {
  int higher = rest / size;
  int index = rest - higher * size;
  rest = higher;
  return index;
}

ivec4 takeIndex(inout ivec4 rest, int size) {
  ivec4 higher = rest / size;
  ivec4 index = rest - higher * size;
  rest = higher;
  return index;
}

ivec4 unpackLevels(int word) { return (ivec4(word) << ivec4(24, 16, 8, 0)) >> 24; }

int packLevels(ivec4 levels) {
  ivec4 bytes = (levels & 255) << (kLanes * 8);
  return bytes.x | bytes.y | bytes.z | bytes.w;
}

// The levels at four offsets, from the words that hold them.
ivec4 levelsAt(ivec4 words, ivec4 offsets) { return (words << (24 - (offsets & 3) * 8)) >> 24; }
