#pragma once

#include <cstddef>

namespace q8c::testing {

/// How often any thread has allocated so far.
size_t allocationCount();
/// How many bytes that was in all.
size_t allocatedBytes();

}  // namespace q8c::testing
