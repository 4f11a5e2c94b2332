#pragma once

#include <any>
#include <map>

#include "q8c/ir/graph.h"

namespace q8c {

/// Tells apart the things that a result was computed from.
class Digest {
 public:
  Digest& add(const void* bytes, size_t count);
  template <class T>
  Digest& addAll(const std::vector<T>& values) {
    return add(values.data(), values.size() * sizeof(T));
  }
  Digest& addNumbers(std::initializer_list<double> numbers) {
    return add(numbers.begin(), numbers.size() * sizeof(double));
  }
  [[nodiscard]] uint64_t value() const { return value_; }

 private:
  uint64_t value_ = 0;
};

/// Some of the rows that a product multiplies by its weights; for a convolution, windows. It keeps
/// those with the lowest hashes, so neither their order nor their split matters. Copies share the
/// rows until one changes.
class RowSample {
 public:
  RowSample(int64_t depth, int64_t capacity) : depth_(depth), capacity_(capacity) {}

  /// Sees the first operand of a product with a constant weight.
  void observe(const Node& product, const TensorView& operand);
  void include(const RowSample& other);

  [[nodiscard]] int64_t depth() const { return depth_; }
  [[nodiscard]] int64_t capacity() const { return capacity_; }
  [[nodiscard]] int64_t count() const { return std::ssize(shared_->rows); }
  /// Up to `most` rows of depth() floats each.
  [[nodiscard]] Floats rows(int64_t most = kUnbounded) const;
  /// The mean row, shrunk towards zero as far as so few rows leave it in doubt.
  [[nodiscard]] Floats means() const;

  /// As if each element had been (x - shift) / scale, by its channel.
  [[nodiscard]] RowSample rescaled(const Floats& scales, const Floats& shifts) const;

  /// Keeps a row if its hash is among the lowest.
  void offer(int64_t hash, std::span<const float> row);

  /// What `compute` makes of these rows and of what the digest covers. The last result of each name
  /// is kept, since the ladder compiles a model again and again with few changes.
  template <class Compute>
  auto remembered(const std::string& name, const Digest& digest, Compute compute) const {
    auto& [key, result] = shared_->results[name];
    if (!result.has_value() || key != digest.value()) {
      result = compute();
      key = digest.value();
    }
    return std::any_cast<decltype(compute())>(result);
  }

 private:
  /// As bfloat16, by their hashes.
  using Rows = std::map<int64_t, std::vector<uint16_t>>;
  struct Shared {
    Rows rows;
    std::map<std::string, std::pair<uint64_t, std::any>> results{};
  };

  Rows& rowsToChange();
  [[nodiscard]] bool wants(int64_t hash) const;
  void observeWindows(const ConvOp& conv, const Dims& kernel, const TensorView& images);

  int64_t depth_;
  int64_t capacity_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace q8c
