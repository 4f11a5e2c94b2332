#pragma once

#include "quantizer/context.h"

namespace q8c {

/// Replaces each channel x of an activation by (x - shift) / scale. The weights that read it make
/// up for that.
struct Balance {
  Floats scales;
  /// All zero unless `isShifted`.
  Floats shifts;
  bool isShifted = false;
  /// The estimated squared error of the readers' results before, over that after.
  double gain = 1;
};

/// An activation and what is free to change about it.
struct BalanceProblem {
  const ValueStatistics& seen;
  /// Products with a weight matrix and sampled rows.
  std::vector<const Node*> readers;
  /// The product that would take the scales into weights which have one quantization step.
  const Node* perTensorProducer = nullptr;
  bool mayShift = false;
  /// Where a clamp before the readers cuts off. No channel may be raised beyond it, or lowered.
  float ceiling = kInfinity;
};

/// Tries scales in the manner of SmoothQuant and of cross-layer equalization, with and without
/// centring the channels, and gives those with the least estimated error.
Balance findBalance(const BalanceProblem& problem, const QuantizerContext& context);

/// The statistics that the activation would have had, as far as its sampled rows tell.
ValueStatistics rebalanced(const ValueStatistics& seen, const Balance& balance, const Floats& rows,
                           size_t span);

}  // namespace q8c
