#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace q8c {

/// Orders indices so that those of the lowest ranks lie evenly over any number of them. Each block
/// of 2^k indices has one in the lowest 2^-k of the ranks, at a place that no period predicts.
uint64_t spreadRank(uint64_t index);

/// The `count` indices below `total` that have the lowest ranks, lowest first.
std::vector<size_t> spreadOver(size_t total, size_t count);

}  // namespace q8c
