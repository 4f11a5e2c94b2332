#pragma once

#include <llvm/ADT/ArrayRef.h>

#include "runtime/format/listing.h"

namespace q8c {

/// Writes the format of runtime/format/q8p.fbs, and gives the file's size in bytes.
Result<size_t> writeQ8p(const std::string& path, llvm::ArrayRef<const Listing*> methods);

}  // namespace q8c
