#pragma once

#include "q8c/ir/graph.h"

namespace q8c {

/// Quantizes only what the model reads of an input, such as three of four channels, so that the
/// rest cannot fail a call. The inputs named in `whole` stay as they are.
Status quantizeAfterSlicing(Graph& graph, llvm::ArrayRef<std::string> whole);

}  // namespace q8c
