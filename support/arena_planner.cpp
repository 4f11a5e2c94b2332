#include "support/arena_planner.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <queue>
#include <set>

#include "q8c/runtime/tensor.h"
#include "support/memory.h"

namespace q8c {
namespace {

/// A best-fit allocator of offsets that merges neighbouring gaps.
class GapAllocator {
 public:
  size_t allocate(size_t bytes) {
    const auto fit = gapsBySize_.lower_bound({bytes, 0});
    if (fit == gapsBySize_.end()) {
      top_ += bytes;
      peak_ = std::max(peak_, top_);
      return top_ - bytes;
    }
    const auto [size, offset] = *fit;
    removeGap(offset);
    if (size > bytes) addGap(offset + bytes, size - bytes);
    return offset;
  }

  void release(size_t offset, size_t bytes) {
    if (gapsByOffset_.contains(offset + bytes)) bytes += removeGap(offset + bytes);
    if (auto below = gapsByOffset_.lower_bound(offset); below != gapsByOffset_.begin()) {
      --below;
      if (below->first + below->second == offset) {
        offset = below->first;
        bytes += removeGap(offset);
      }
    }
    if (offset + bytes == top_) {
      top_ = offset;
    } else {
      addGap(offset, bytes);
    }
  }

  [[nodiscard]] size_t peak() const { return peak_; }

 private:
  void addGap(size_t offset, size_t bytes) {
    gapsByOffset_[offset] = bytes;
    gapsBySize_.insert({bytes, offset});
  }

  size_t removeGap(size_t offset) {
    const size_t bytes = gapsByOffset_.extract(offset).mapped();
    gapsBySize_.erase({bytes, offset});
    return bytes;
  }

  std::map<size_t, size_t> gapsByOffset_;
  std::set<std::pair<size_t, size_t>> gapsBySize_;
  size_t top_ = 0;
  size_t peak_ = 0;
};

}  // namespace

ArenaPlan planArena(std::span<const Lifetime> buffers) {
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return buffers[a].first < buffers[b].first; });

  std::vector<size_t> offsets(buffers.size());
  GapAllocator allocator;
  using Ending = std::pair<size_t, size_t>;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> liveByLastStep;
  for (const size_t index : order) {
    const Lifetime& buffer = buffers[index];
    if (buffer.bytes == 0) continue;
    while (!liveByLastStep.empty() && liveByLastStep.top().first < buffer.first) {
      const size_t dead = liveByLastStep.top().second;
      liveByLastStep.pop();
      allocator.release(offsets[dead], alignUp(buffers[dead].bytes));
    }
    offsets[index] = allocator.allocate(alignUp(buffer.bytes));
    liveByLastStep.emplace(buffer.last, index);
  }
  return {std::move(offsets), allocator.peak()};
}

}  // namespace q8c
