#pragma once

#include "support/files.h"

namespace q8c {

/// Text without its byte order mark, and in UTF-8 if that mark said UTF-16.
Result<SharedBytes> asUtf8(const SharedBytes& file);

/// Errors name the path.
Result<SharedBytes> readText(const std::string& path);

}  // namespace q8c
