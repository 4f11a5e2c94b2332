#pragma once

#include "q8c/ir/op_kinds.h"

// What q8c's own passes ask of ops, beyond their kinds.
namespace q8c {

/// The operands without a gather's indices.
llvm::ArrayRef<Node*> dataOperands(const Node& node);

/// A gather of rows from a matrix.
bool isEmbedding(const Node& node);

/// For an index op: whether all its readers gather from an axis of its size, so that each would
/// fail by itself for an index beyond it.
bool readersCheckIndices(const Node& index);

/// An op that reads or writes floats, other than the ops of quantization itself.
bool computesInFloat(const Node& node);

/// An op that reads or writes quantized values: quantize, dequantize, lookup and the q8 ops.
bool isQuantizedOp(const Node& node);

/// Whether its result or an operand is int16.
bool involvesInt16(const Node& node);

/// The op's name, or that of its function if it has one, as in "gelu".
std::string_view functionName(const Node& node);

/// The softmax whose probabilities a value holds, perhaps masked or rearranged; or null.
const Node* softmaxBehind(const Node& value);

/// A float constant that, broadcast against `value`, varies along its last axis at most and leaves
/// its shape as it is.
bool isPerChannelConstant(const Node& constant, const Node& value);

/// Whether it may be 0 because a selection finds nothing.
inline bool dataMayEmpty(const Size& size) { return size.dependsOnData() && size.range().min <= 0; }

}  // namespace q8c
