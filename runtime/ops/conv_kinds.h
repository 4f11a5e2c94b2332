#pragma once

#include "q8c/runtime/ops/windows.h"

// Which algorithm suits a convolution. The compiler rounds weights with these in mind.
namespace q8c::kernels {

inline bool isDepthwise(const ConvOp& op, const Shape& weight) {
  return op.groups > 1 && weight[0] == op.groups && weight[3] == 1;
}

/// Whether the rows of its window are so short that copying them together repays, as in the first
/// layer of a network. The copy is one run.
inline bool hasShortRuns(const ConvOp& op, const Dims& weight) {
  constexpr int64_t kMostElements = 31;
  return op.groups == 1 && op.sliding.dilation[1] == 1 && weight[1] > 1 &&
         weight[2] * weight[3] <= kMostElements;
}

/// Up to so many output pixels, lanes of 4 beat Winograd.
constexpr int64_t kMostPixelsForLanes = 64;

inline bool suitsWinograd(const ConvOp& op, const Dims& weight) {
  // With fewer channels, the transforms cost more than they save.
  constexpr int64_t kMinChannels = 8;
  return weight[1] == 3 && weight[2] == 3 && weight[3] >= kMinChannels && op.groups == 1 &&
         op.sliding.stride == Ints{1, 1} && op.sliding.dilation == Ints{1, 1};
}

}  // namespace q8c::kernels
