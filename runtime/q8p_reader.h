#pragma once

#include "runtime/files.h"
#include "runtime/listing.h"

namespace q8c {

bool isQ8p(std::string_view bytes);

/// Decodes a .q8p file that starts on a cache line. The constants refer into it.
Result<Listing> readQ8p(const SharedBytes& file);

}  // namespace q8c
