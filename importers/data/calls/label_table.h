#pragma once

#include <cstdint>
#include <vector>

#include "q8c/runtime/result.h"

namespace q8c {

/// The label of each of `files`, from a table with a column that names them and one of classes.
/// They are some of `allFiles`, the paths below a folder. The caller adds the table's name to an
/// error.
Result<std::vector<int64_t>> labelsFromTable(std::string_view text,
                                             const std::vector<std::string>& files,
                                             const std::vector<std::string>& allFiles);

}  // namespace q8c
