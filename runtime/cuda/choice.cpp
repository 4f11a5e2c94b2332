#include "runtime/cuda/choice.h"

#include <algorithm>
#include <cmath>

#include "runtime/tuning/race.h"

namespace q8c::cuda::detail {

std::string problemOf(const GemmShape& shape) {
  return fmt::format("gemm {}x{}x{}x{} strides {},{} {},{} {},{}", shape.batches, shape.rows,
                     shape.depth, shape.columns, shape.left.batch, shape.left.row,
                     shape.right.batch, shape.right.row, shape.sums.batch, shape.sums.row);
}

size_t choose(const Contest& contest, TuningCache& cache,
              FunctionRef<double(size_t algorithm)> secondsOf) {
  const auto& [device, problem, algorithms] = contest;
  if (const std::optional<std::string> name = cache.find(device, problem)) {
    const auto known = std::find(algorithms.begin(), algorithms.end(), *name);
    if (known != algorithms.end()) return known - algorithms.begin();
    cache.reject(device, problem);
  }
  if (!secondsOf) return 0;
  const size_t winner = tuning::race(algorithms.size(), secondsOf).winner;
  // The default also wins a race in which nothing ran.
  if (std::isfinite(secondsOf(winner))) cache.record(device, problem, algorithms[winner]);
  return winner;
}

}  // namespace q8c::cuda::detail
