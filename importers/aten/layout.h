#pragma once

#include "q8c/runtime/ops/op.h"

// The IR's tensors are always dense, but PyTorch's strides decide whether reshape() and
// contiguous() give a view or a copy, and so who sees a later write.
namespace q8c::importer {

/// How PyTorch would hold a tensor, at the example's sizes.
struct Layout {
  std::optional<Dims> strides{};
  /// Whether the way here from a lowering's arguments included a copy.
  bool isCopy = false;
};

Dims contiguousStrides(const Dims& dims);

/// The layout of an op's result, from that of its first operand.
Layout layoutAfter(const Op& op, const Dims& operandDims, const Layout& operand,
                   const Dims& resultDims);

/// Whether the elements lie in row-major order once the axes are permuted by `order`.
bool isContiguous(const Dims& dims, const Dims& strides, const Ints& order);

}  // namespace q8c::importer
