#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "q8c/runtime/write_file.h"

// Errors from here name the path.
namespace q8c {

/// Read-only bytes and whatever keeps them valid.
struct SharedBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
  /// Whether releaseMapped() may be used on them.
  bool isMapped = false;
};

/// Maps a whole file, starting on a page.
Result<SharedBytes> mapFile(const std::string& path);

/// Gives the memory of mapped bytes back. They stay readable, from the file.
void releaseMapped(const void* start, size_t bytes);

/// The suffix of the file's name in lower case, as in ".npz"; empty if it has none.
std::string suffixOf(std::string_view path);

}  // namespace q8c
