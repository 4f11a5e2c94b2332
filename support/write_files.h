#pragma once

#include <vector>

#include "q8c/runtime/write_file.h"

namespace q8c {

struct FileContents {
  std::string path;
  std::vector<std::string_view> pieces;
};

/// For files that belong together: none takes its name until all are whole.
Status writeFiles(const std::vector<FileContents>& files);

}  // namespace q8c
