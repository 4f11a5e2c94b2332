#pragma once

#include <string>
#include <vector>

#include "q8c/runtime/result.h"

namespace q8c {

/// Fails if an output is one of the other files, also through links. A folder among them stands for
/// its data files, and empty paths are skipped.
Status checkOverwritesNone(const std::vector<std::string>& outputs,
                           const std::vector<std::string>& others);

/// Also fails if `output`, which may be empty, has no folder to go in.
Status checkOutputPath(const std::string& output, const std::vector<std::string>& others);

/// Also fails if `output` is a folder, or is named as another format than `suffix`.
Status checkOutputFile(const std::string& output, std::string_view suffix,
                       const std::vector<std::string>& others);

}  // namespace q8c
