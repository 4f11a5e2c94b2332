#pragma once

#include "q8c/ir/partition.h"

namespace q8c {

/// Divides the ops of a fused graph into the fewest delegated partitions that form no
/// cycle. A dequantize, op and quantize that belong together are one q8 op by then, so they stay
/// together.
Partitioning partition(const Graph& graph, const Target& target);

}  // namespace q8c
