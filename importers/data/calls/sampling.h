#pragma once

#include "importers/data/calls/calls.h"
#include "q8c/ir/graph.h"

namespace q8c {

/// For calibration. A model with state needs its calls whole and in order. An axis is a batch only
/// where the ops prove that no entry's outputs depend on the others or on its place among them: it
/// could as well be a sequence.
Sampling samplingFor(const Graph& graph);

}  // namespace q8c
