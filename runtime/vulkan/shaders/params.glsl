// What every shader is given. `Params` and `Variant` in dispatch.h are the same on the host.

layout(local_size_x = 64) in;

layout(constant_id = 0) const int kFunction = 0;
layout(constant_id = 1) const bool kReadsFloat = false;
layout(constant_id = 2) const bool kWritesFloat = false;
// For a map: words run across the result's rows. For a pool: a workgroup shares each window.
layout(constant_id = 3) const bool kIsSpread = false;
// For a map: the operand has the result's four lanes in one word.
layout(constant_id = 4) const bool kFirstIsAligned = false;
layout(constant_id = 5) const bool kSecondIsAligned = false;

const int kAxes = 8;

layout(std140, binding = 0) uniform Params {
  // Each axis is its size, the stride of four entries, and the stride of one among those four.
  ivec4 result[kAxes];
  ivec4 first[kAxes];
  ivec4 second[kAxes];
  // For a map, entry i of an axis of the result comes from entry x + i * y of the first operand.
  ivec4 source[kAxes];
  int items;
  // The axes before it have size 1.
  int firstAxis;
  int laneAxis;
  int resultStart;
  // These four are the bits of floats.
  uint firstMultiplier;
  uint secondMultiplier;
  uint lowest;
  uint highest;
  int firstZero;
  int secondZero;
  int resultZero;
  int fill;
  // Pairs are the height and the width.
  ivec2 window;
  ivec2 stride;
  ivec2 dilation;
  ivec2 padding;
  int groupInputs;
  int groupOutputs;
  int wordsPerTap;
} p;

layout(std430, binding = 1) buffer Result { int resultWords[]; };
layout(std430, binding = 2) readonly buffer First { int firstWords[]; };

// Work that exceeds the limit on workgroups in one dimension goes on in the next.
int workgroupIndex() { return int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x); }
int itemIndex() { return workgroupIndex() * 64 + int(gl_LocalInvocationID.x); }
