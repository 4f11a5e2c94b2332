#pragma once

#include "q8c/serializers/backend.h"

namespace q8c::xnnpack {

/// Gives the bytes written.
Result<size_t> writePte(const std::string& path, llvm::ArrayRef<Backend::Method> methods);

}  // namespace q8c::xnnpack
