#pragma once

#include "q8c/runtime/result.h"

namespace q8c {

/// Fails if the name promises another well-known format than the one with this suffix.
Status checkNamedAs(const std::string& path, std::string_view suffix);

}  // namespace q8c
