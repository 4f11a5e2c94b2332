#pragma once

#include <map>

#include "q8c/ir/graph.h"

namespace q8c {

/// Some of the rows that a product multiplies by its weights; for a convolution, windows. It keeps
/// those with the lowest hashes, so neither their order nor their split matters.
class RowSample {
 public:
  RowSample(int64_t depth, int64_t capacity) : depth_(depth), capacity_(capacity) {}

  /// Sees the first operand of a product with a constant weight.
  void observe(const Node& product, const TensorView& operand);
  void include(const RowSample& other);

  [[nodiscard]] int64_t depth() const { return depth_; }
  [[nodiscard]] int64_t capacity() const { return capacity_; }
  [[nodiscard]] int64_t count() const { return std::ssize(rows_); }
  /// Up to `most` rows of depth() floats each.
  [[nodiscard]] Floats rows(int64_t most = kUnbounded) const;
  /// The mean row, shrunk towards zero as far as so few rows leave it in doubt.
  [[nodiscard]] Floats means() const;

  /// As if each element had been (x - shift) / scale, by its channel.
  [[nodiscard]] RowSample rescaled(const Floats& scales, const Floats& shifts) const;

  [[nodiscard]] Ints hashes() const;
  /// Keeps a row if its hash is among the lowest.
  void offer(int64_t hash, std::span<const float> row);

 private:
  [[nodiscard]] bool wants(int64_t hash) const;
  void observeWindows(const ConvOp& conv, const Dims& kernel, const TensorView& images);

  int64_t depth_;
  int64_t capacity_;
  /// As bfloat16.
  std::map<int64_t, std::vector<uint16_t>> rows_;
};

}  // namespace q8c
