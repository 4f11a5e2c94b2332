#pragma once

#include "importers/aten/expressions.h"

// Sums of products. All become matmuls, so that none escapes the quantizer.
namespace q8c::importer {

/// torch.matmul() plus `term`, which may be None. A vector takes part as a matrix.
Value matmul(const Value& a, const Value& b, const MatmulOp& op = {}, const Value& term = {});

inline Value linear(const Value& x, const Value& weight, const Value& bias) {
  return matmul(x, weight, {.transposeB = true}, bias);
}

/// A tensor with a label for each axis, as in einsum.
struct Labelled {
  Value value;
  Ints labels;
};

/// Multiplies the factors, from the left, and sums over the labels that `result` lacks.
Value contract(std::vector<Labelled> factors, const Ints& result);

Value einsum(std::string_view equation, const Values& operands);

}  // namespace q8c::importer
