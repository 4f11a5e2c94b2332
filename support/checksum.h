#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace q8c {

/// The 64-bit XXH3 of the pieces, one after another.
uint64_t checksumOf(std::span<const std::string_view> pieces);

}  // namespace q8c
