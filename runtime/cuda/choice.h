#pragma once

#include <string>
#include <vector>

#include "q8c/runtime/function_ref.h"
#include "q8c/runtime/tuning_cache.h"
#include "runtime/cuda/queue.h"

namespace q8c::cuda::detail {

/// A GEMM on a GPU as a tuning cache knows it, and the names of its algorithms, the default first.
struct Contest {
  std::string device;
  std::string problem;
  std::vector<std::string> algorithms;
};

std::string problemOf(const GemmShape& shape);

/// The algorithm that the cache names. Failing that, the winner of a race, which is recorded, or
/// without `secondsOf` the default. An algorithm that cannot run takes an infinite time.
size_t choose(const Contest& contest, TuningCache& cache,
              FunctionRef<double(size_t algorithm)> secondsOf);

}  // namespace q8c::cuda::detail
