#pragma once

#include <span>
#include <string>
#include <string_view>

#include "q8c/runtime/result.h"

#pragma GCC visibility push(default)

namespace q8c {

/// Writes the pieces one after another, through a temporary file: whole, or not at all.
/// An error names the path.
Status writeFile(const std::string& path, std::span<const std::string_view> pieces);

inline Status writeFile(const std::string& path, std::string_view contents) {
  return writeFile(path, {&contents, 1});
}

}  // namespace q8c

#pragma GCC visibility pop
