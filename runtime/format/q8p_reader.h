#pragma once

#include "runtime/format/listing.h"
#include "support/files.h"
#include "support/private_export.h"

namespace q8c {

Q8C_PRIVATE_EXPORT bool isQ8p(std::string_view bytes);

/// Decodes the methods of a .q8p file that starts on a cache line. The constants refer into it.
Q8C_PRIVATE_EXPORT Result<std::vector<Listing>> readQ8p(const SharedBytes& file);

/// For a file that starts as a program does.
Q8C_PRIVATE_EXPORT uint64_t storedChecksumOf(std::string_view file);

}  // namespace q8c
