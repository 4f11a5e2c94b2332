#pragma once

#include "q8c/ir/rewriter.h"

// Patterns that canonicalization and the layout pass share.
namespace q8c {

/// permute(permute(x)) -> permute(x), and x itself for an identity.
Node* mergePermutes(Node& root, Rewriter& rewriter);

/// reshape(reshape(x)) -> reshape(x), and x itself for an unchanged shape.
Node* mergeReshapes(Node& root, Rewriter& rewriter);

/// Whether a permute only moves axes of size 1, and so leaves the elements in their order.
bool keepsElementOrder(const Shape& operand, const PermuteOp& permute);

/// The value with leading axes of size 1 up to `rank`, as broadcasting reads it.
Node* raiseRank(Node* value, int rank, Rewriter& rewriter);

}  // namespace q8c
