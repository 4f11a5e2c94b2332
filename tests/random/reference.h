#pragma once

#include "q8c/compiler/compile.h"

namespace q8c::testing {

/// A graph's outputs on the scalar kernels, and how far another way of computing it may stray.
///
/// No fixed tolerance suits a random graph, in which the last bit of a sum may decide a rounding or
/// an index. So the graph is also run with each inexact result nudged, by far more than float
/// rounding does, and an output may move a few times as far as that moves it. One that no nudge
/// reaches must be exact.
class Reference {
 public:
  /// Fails if the graph does not run on these inputs.
  static Result<Reference> of(const Graph& graph, const Call& inputs);

  void check(const Call& outputs) const;

  [[nodiscard]] size_t size() const { return outputs_.size(); }
  /// How many outputs may stray by less than a tenth of their largest element.
  [[nodiscard]] size_t countTight() const;

 private:
  Call outputs_;
  std::vector<double> tolerances_;
  std::vector<bool> varies_;
};

}  // namespace q8c::testing
