#pragma once

#include "q8c/ir/module.h"

// Outputs whose sizes depend on the data, such as detections. The least error can add one, drop one
// or swap two, so they cannot be compared element by element.
namespace q8c {

/// A matrix, whose rows are the last axis if there are several.
Tensor asRows(const Tensor& output);

/// For each row of `expected` the closest of `actual`, or zeros if that has none.
Tensor closestRows(const TensorView& expected, const TensorView& actual);

/// The model with further outputs: the last floats of fixed size from which such outputs are
/// chosen, such as the scores and boxes of all candidates. Empty if there are none.
std::optional<Module> withCandidatesAsOutputs(const Module& model);

}  // namespace q8c
