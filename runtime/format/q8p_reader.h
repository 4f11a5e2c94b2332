#pragma once

#include "support/files.h"
#include "runtime/format/listing.h"

namespace q8c {

bool isQ8p(std::string_view bytes);

/// Decodes a .q8p file that starts on a cache line. The constants refer into it.
Result<Listing> readQ8p(const SharedBytes& file);

/// For a file that starts as a program does.
uint64_t storedChecksumOf(std::string_view file);

}  // namespace q8c
