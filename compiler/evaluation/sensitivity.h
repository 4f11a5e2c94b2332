#pragma once

#include <llvm/ADT/DenseMap.h>

#include "q8c/ir/evaluator.h"

namespace q8c {

/// Tells how errors in the values of a float graph carry over to its outputs.
class Sensitivity {
 public:
  using Gradients = llvm::DenseMap<const Node*, Tensor>;

  static Result<std::unique_ptr<Sensitivity>> create(const Graph& graph,
                                                     llvm::ArrayRef<const Node*> values,
                                                     const Evaluator& evaluator);

  /// For one call. Each output counts relative to its energy. Values that reach no output in a way
  /// that has a gradient are left out.
  Result<Gradients> run(std::span<const Tensor> inputs);

 private:
  Graph graph_;
  Signature signature_;
  std::vector<const Node*> values_;
  std::unique_ptr<Evaluation> evaluation_;
  uint64_t calls_ = 0;
};

/// The share of the outputs' energy that an error adds, from its products with such a gradient.
double effectOf(const TensorView& terms);

}  // namespace q8c
