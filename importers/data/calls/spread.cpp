#include "importers/data/calls/spread.h"

#include <algorithm>

namespace q8c {
namespace {

/// The top bit of SplitMix64.
uint64_t coinFor(uint64_t key) {
  key *= 0x9E3779B97F4A7C15;
  key = (key ^ (key >> 30)) * 0xBF58476D1CE4E5B9;
  return ((key ^ (key >> 27)) * 0x94D049BB133111EB) >> 63;
}

}  // namespace

uint64_t spreadRank(uint64_t index) {
  constexpr uint64_t kLevels = 40;
  // The index's bits in reverse, each flipped by a coin that belongs to the block around it.
  uint64_t rank = 0;
  for (uint64_t level = 0; level < kLevels; ++level, index >>= 1)
    rank = rank << 1 | ((index & 1) ^ coinFor((index >> 1) * kLevels + level + 1));
  return rank;
}

std::vector<size_t> spreadOver(size_t total, size_t count) {
  std::vector<std::pair<uint64_t, size_t>> ranked(total);
  for (size_t index = 0; index < total; ++index) ranked[index] = {spreadRank(index), index};
  std::sort(ranked.begin(), ranked.end());
  std::vector<size_t> chosen(std::min(count, total));
  for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = ranked[i].second;
  return chosen;
}

}  // namespace q8c
