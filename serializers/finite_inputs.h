#pragma once

#include "q8c/ir/graph.h"

namespace q8c {

/// The quantizers of other runtimes turn NaN and infinity into levels. This asserts that an input
/// holds neither, if any in it would be sure to reach one.
Status assertFiniteInputs(Graph& graph);

}  // namespace q8c
