#pragma once

#include <map>

#include "q8c/runtime/tensor.h"

// Errors from here name the path.
namespace q8c {

/// The one array of a tensor file, as int64.
Result<Tensor> readLabelArray(const std::string& path);

/// As int64. The caller adds the place to an error.
Result<Tensor> toLabels(const TensorView& array);

/// The `name,index` lines of a CSV file, which may start with a header.
Result<std::map<std::string, int64_t>> readLabelTable(const std::string& path);

}  // namespace q8c
