#pragma once

#include "q8c/compiler/compile.h"

namespace q8c::testing {

/// A float graph with one dynamic size, n, over every op that quantizing does not add. It runs at
/// the example's size, but need not at another.
Graph randomGraph(unsigned seed);

/// One layer of a language model, from n tokens. It writes the start of its cache, and sees no
/// more.
Graph randomDecoder(unsigned seed);

/// Floats in [-1, 1] and small integers, at the sizes that the bindings give.
Call randomInputs(const Graph& graph, const Bindings& bindings, unsigned seed);

}  // namespace q8c::testing
