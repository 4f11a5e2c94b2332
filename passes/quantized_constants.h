#pragma once

#include "q8c/ir/evaluator.h"
#include "q8c/ir/rewriter.h"

namespace q8c {

/// move(dequantize(constant)) -> dequantize(moved constant), if the scales still follow one axis.
/// It brings the weights of a model that PT2E quantized into the layout of the IR's products.
Node* moveQuantizedConstant(Node& root, Rewriter& rewriter, const Evaluator& evaluator);

}  // namespace q8c
