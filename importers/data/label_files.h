#pragma once

#include <map>

#include "runtime/tensor.h"

// Errors from here name the path.
namespace q8c {

/// The one array of a tensor file, as int64.
Result<Tensor> readLabelArray(const std::string& path);

/// The `name,index` lines of a CSV file, which may start with a header.
Result<std::map<std::string, int64_t>> readLabelTable(const std::string& path);

}  // namespace q8c
