#pragma once

#include <optional>

#include "ir/graph.h"

// Kinds of ops that passes, the quantizer and the report treat alike.
namespace q8c {

/// A matmul or convolution of any precision. Its result has the output channels on the last axis.
bool isProduct(const Node& node);

/// Each element of the result depends on one element of each operand, after broadcasting.
bool isElementwise(const Node& node);

/// Each element of the result is an element of a data operand, so the op works on quantized values
/// just as well. Those operands and the result then share their parameters.
bool onlyMovesData(const Node& node);

/// The operands without a gather's indices.
llvm::ArrayRef<Node*> dataOperands(const Node& node);

/// A gather of rows from a matrix.
bool isEmbedding(const Node& node);

/// An op that reads or writes floats, other than the ops of quantization itself.
bool computesInFloat(const Node& node);

/// An op that reads or writes quantized values: quantize, dequantize, lookup and the q8 ops.
bool isQuantizedOp(const Node& node);

/// The op's name, or that of its function if it has one, as in "gelu".
std::string_view functionName(const Node& node);

/// The softmax whose probabilities a value holds, perhaps masked or rearranged; or null.
const Node* softmaxBehind(const Node& value);

/// The axis of a float product's second operand that runs over the output channels.
int channelAxisOfWeight(const Node& product);

/// Multiply-accumulates at the example sizes; 0 for all but products.
int64_t macsOf(const Node& node);

/// The value of a float constant of rank 0.
std::optional<float> scalarValue(const Node& node);

/// A float constant that, broadcast against `value`, varies along its last axis at most and leaves
/// its shape as it is.
bool isPerChannelConstant(const Node& constant, const Node& value);

}  // namespace q8c
