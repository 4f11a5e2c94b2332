#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace q8c {

/// A buffer that is in use from step `first` through step `last`.
struct Lifetime {
  size_t bytes;
  size_t first;
  size_t last;
};

struct ArenaPlan {
  std::vector<size_t> offsets;
  size_t bytes = 0;
};

/// Places buffers on cache lines so that those in use at the same step never overlap.
ArenaPlan planArena(std::span<const Lifetime> buffers);

}  // namespace q8c
