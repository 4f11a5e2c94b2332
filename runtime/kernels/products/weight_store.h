#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace q8c {

/// Lays packed weights one after another, in the order in which a run reads them. They thus share
/// large pages, and a product that fetches ahead reaches into the next one's weights.
class WeightStore {
 public:
  /// `expectedBytes` should be no more than will be asked for in all.
  explicit WeightStore(size_t expectedBytes = 0) : expected_(expectedBytes) {}

  /// Uninitialized bytes on a cache line.
  std::shared_ptr<std::byte> allocate(size_t bytes);

  struct Packed {
    /// Null until the first reader has packed them.
    std::shared_ptr<std::byte> bytes{};
    int weightsPerLane = 0;
  };
  /// What the readers of a constant share. `layout` has all else that decides the packed bytes.
  Packed& packed(const void* elements, std::vector<int64_t> layout) {
    return packed_[{elements, std::move(layout)}];
  }

 private:
  std::map<std::pair<const void*, std::vector<int64_t>>, Packed> packed_;
  size_t expected_;
  std::shared_ptr<std::byte> chunk_;
  size_t used_ = 0;
  size_t capacity_ = 0;
};

}  // namespace q8c
