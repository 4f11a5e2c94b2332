#pragma once

#include "q8c/ir/graph.h"
#include "q8c/runtime/function_ref.h"

// Attention has two forms with the same bytes. The quantizer works on the ops that define it, since
// each product gets a precision of its own. All that runs a graph wants the one op.
namespace q8c {

/// Makes one op of each product, softmax and product that `accepts` agrees to.
Status composeAttention(Graph& graph, FunctionRef<bool(const AttentionOp&)> accepts);

/// The reverse. The ops get back the names, origins and reasons that they had.
Status decomposeAttention(Graph& graph);

}  // namespace q8c
