#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#pragma GCC visibility push(default)

namespace q8c {

constexpr int kMaxRank = 8;
/// No tensor has more elements, so byte counts and offsets cannot overflow.
constexpr int64_t kMaxElements = int64_t{1} << 40;

/// Concrete sizes or strides, stored inline so that a run allocates nothing.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> sizes) : Dims(std::span(sizes.begin(), sizes.size())) {}
  explicit Dims(std::span<const int64_t> sizes) {
    for (const int64_t size : sizes) append(size);
  }

  [[nodiscard]] int rank() const { return rank_; }
  int64_t& operator[](int64_t axis) { return sizes_[axis]; }
  int64_t operator[](int64_t axis) const { return sizes_[axis]; }
  [[nodiscard]] int64_t back() const { return sizes_[rank_ - 1]; }
  [[nodiscard]] const int64_t* begin() const { return sizes_.data(); }
  [[nodiscard]] const int64_t* end() const { return sizes_.data() + rank_; }

  void append(int64_t size) {
    assert(rank_ < kMaxRank);
    sizes_[rank_++] = size;
  }

  /// The product of the sizes of axes [first, last).
  [[nodiscard]] int64_t product(int64_t first, int64_t last) const {
    int64_t count = 1;
    for (int64_t axis = first; axis < last; ++axis) count *= sizes_[axis];
    return count;
  }
  [[nodiscard]] int64_t elements() const { return product(0, rank_); }

  bool operator==(const Dims& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }

  [[nodiscard]] std::string str() const {
    std::string text = "[";
    for (int axis = 0; axis < rank_; ++axis) {
      text += (axis == 0 ? "" : ", ") + std::to_string(sizes_[axis]);
    }
    return text + "]";
  }

 private:
  std::array<int64_t, kMaxRank> sizes_{};
  int rank_ = 0;
};

}  // namespace q8c

#pragma GCC visibility pop
