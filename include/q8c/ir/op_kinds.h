#pragma once

#include <optional>

#include "q8c/ir/graph.h"

#pragma GCC visibility push(default)

// Kinds of ops that passes, quantizers and back ends treat alike.
namespace q8c {

/// A matmul or convolution of any precision. Its result has the output channels on the last axis.
bool isProduct(const Node& node);

/// Each element of the result depends on one element of each operand, after broadcasting.
bool isElementwise(const Node& node);

/// Each element of the result is an element of a data operand, so the op works on quantized values
/// just as well. Those operands and the result then share their parameters.
bool onlyMovesData(const Node& node);

/// The axis of a float product's second operand that runs over the output channels.
int channelAxisOfWeight(const Node& product);

/// Multiply-accumulates at the example sizes; 0 for all but products and attention.
int64_t macsOf(const Node& node);

/// The value of a float constant of rank 0.
std::optional<float> scalarValue(const Node& node);

}  // namespace q8c

#pragma GCC visibility pop
