#pragma once

#include "q8c/ir/graph.h"

namespace q8c {

/// Makes the constants and first values of states that have equal bytes share them.
void shareConstants(llvm::ArrayRef<Graph*> graphs);

}  // namespace q8c
