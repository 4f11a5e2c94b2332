#pragma once

#include "quantizer/calibration/row_sample.h"

namespace q8c {

struct WeightMatrix;

/// What the methods need of a product's rows, without the rows: their means, and their covariances
/// within each block of weights that are rounded together. Both go by groups of a convolution.
struct RowMoments {
  static constexpr int64_t kBlock = 128;

  int64_t count = 0;
  /// The length of a group.
  int64_t depth = 0;
  Floats means{};
  /// The lower triangle of each block in turn.
  Floats covariances{};

  static RowMoments of(const RowSample& sample, const WeightMatrix& matrix);

  [[nodiscard]] bool isWellFormed() const;
  [[nodiscard]] bool isLike(const RowMoments& other) const {
    return depth == other.depth && means.size() == other.means.size();
  }
  [[nodiscard]] bool suits(const WeightMatrix& matrix) const;
  void include(const RowMoments& other);
  /// Up to `most` made-up rows that have these moments.
  [[nodiscard]] RowSample standIns(const WeightMatrix& matrix, int64_t most) const;
};

}  // namespace q8c
