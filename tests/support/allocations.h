#pragma once

#include <cstddef>

namespace q8c::testing {

/// How often any thread has allocated so far.
size_t allocationCount();

}  // namespace q8c::testing
