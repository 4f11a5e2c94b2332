#pragma once

#include "q8c/runtime/tensor.h"

namespace q8c {

/// Whether an array or a column is called as labels are: "label", "Class ID", "targets" and the
/// like.
bool isNameOfLabels(std::string_view name);

/// As int64: the one array of a tensor file, the one that is called as labels are, or the second of
/// a pair of inputs and labels. Errors name the path.
Result<Tensor> readLabelArray(const std::string& path);

/// As int64. The caller adds the place to an error.
Result<Tensor> toLabels(const TensorView& array);

}  // namespace q8c
