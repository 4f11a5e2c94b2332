#pragma once

#include "q8c/ir/partition.h"

namespace q8c::xnnpack {

/// Writes a legalized graph as a program with one method, "forward". Gives its size in bytes.
Result<size_t> writePte(const std::string& path, const Graph& graph,
                        const Partitioning& partitioning);

}  // namespace q8c::xnnpack
