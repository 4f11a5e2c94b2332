#pragma once

#include "q8c/ir/graph.h"

namespace q8c {

/// The quantizers of other runtimes turn NaN and infinity into levels. This asserts that an input,
/// or the slice of it that the model reads, holds none that would reach one. `int8Inputs` cannot.
Status assertFiniteInputs(Graph& graph, llvm::ArrayRef<std::string> int8Inputs);

}  // namespace q8c
