#pragma once

#include <string>
#include <vector>

#include "q8c/runtime/result.h"

namespace q8c::cli {

/// Fails before any work is done if `output` is one of the other files or has no folder to go in.
/// A folder among them stands for its data files. Empty paths are skipped.
Status checkOutputPath(const std::string& output, const std::vector<std::string>& others);

/// Also fails if `output` is a folder, or is named as another format than `suffix`.
Status checkOutputFile(const std::string& output, std::string_view suffix,
                       const std::vector<std::string>& others);

}  // namespace q8c::cli
