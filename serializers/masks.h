#pragma once

#include "q8c/ir/evaluator.h"

namespace q8c {

/// Moves the work on attention's masks from the scores to the masks themselves, which are smaller
/// and which the layers share. No softmax is `safe` afterwards.
Status hoistMasks(Graph& graph, const Evaluator& evaluator);

}  // namespace q8c
