#pragma once

#include "q8c/ir/evaluator.h"

namespace q8c {

/// How rounding errors of neighbouring weights can cancel, given how their inputs covary. It
/// factors that covariance as (I + U) D (I + U)', with U strictly upper.
struct Feedback {
  int64_t size = 0;
  /// Row k holds the share of each earlier weight's error that weight k takes over. May be empty.
  Floats shares{};
  /// The results' squared error for each unit of squared error that rounding leaves in a weight.
  double sensitivity = 0;

  /// From inputs [rows, size] whose means matter no more. Correlations are doubted in proportion to
  /// the `typical` input's energy, which is the mean unless it is given.
  static Feedback of(const Floats& inputs, int64_t size, bool compensates, double typical = 0);
};

}  // namespace q8c
