#pragma once

#include "q8c/ir/evaluator.h"
#include "q8c/ir/rewriter.h"

namespace q8c {

/// A pattern: an elementwise op or a quantize whose operands are scalars or functions of one int8
/// tensor becomes a lookup. Applied along a chain, such as x * sigmoid(x), it leaves one table.
Node* fuseIntoLookup(Node& root, Rewriter& rewriter, const Evaluator& evaluator);

}  // namespace q8c
