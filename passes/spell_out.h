#pragma once

#include "q8c/passes/pass.h"

namespace q8c {

/// Writes each `fft`, `nonzero` and `nms` that is `wanted` in plainer ops.
Status spellOut(Graph& graph, const PassContext& context, FunctionRef<bool(const Node&)> wanted);

}  // namespace q8c
