#pragma once

#include "q8c/runtime/tensor.h"

namespace q8c {

/// The least-squares fit of y = scale * x + shift for each channel of the last axis, over any
/// number of float tensors.
class ChannelFit {
 public:
  /// Starts anew if the number of channels changes.
  void add(const TensorView& x, const TensorView& y);
  /// Whether apply() can take `x`. A fit to few rows cannot, as it would follow their noise.
  [[nodiscard]] bool suits(const TensorView& x) const;
  [[nodiscard]] Tensor apply(const TensorView& x) const;
  /// What a difference in y is in x, for each channel.
  [[nodiscard]] std::vector<float> inverseScales() const;

 private:
  /// Sums about the running means, which stay accurate for a channel far from zero.
  struct Channel {
    double meanX = 0;
    double meanY = 0;
    double xx = 0;
    double xy = 0;
  };

  std::vector<Channel> channels_;
  int64_t rows_ = 0;
};

}  // namespace q8c
