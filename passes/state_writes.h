#pragma once

#include "q8c/ir/graph.h"

namespace q8c {

/// Gives each partial write to a state the one form that the executor does in place: a scatter into
/// the whole state, whose positions cost no more to compute than the write.
Status scatterIntoStates(Graph& graph);

/// Whether the node numbers the elements of a state for a write. As a constant, it would be twice
/// the size of the state, and hide where the write goes.
bool numbersState(const Node& node);

}  // namespace q8c
