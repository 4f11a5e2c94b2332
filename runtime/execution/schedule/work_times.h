#pragma once

#include <atomic>
#include <span>

namespace q8c {

/// Where the steps that run in stripes add the nanoseconds that they take, on all threads. It has
/// a counter for each step and a last one for work that is no step's own, or else it is empty.
using WorkTimes = std::span<std::atomic<int64_t>>;

}  // namespace q8c
