#pragma once

#include "q8c/ir/partition.h"
#include "runtime/format/listing.h"

namespace q8c {

/// The executor's form of a graph: a step for each op node, in order. With `onVulkan`, the steps of
/// each partition come together, and those of the delegated ones are marked for the device.
Listing toListing(const Graph& graph, const Partitioning* onVulkan = nullptr);

}  // namespace q8c
