#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace q8c {

/// The 64-bit XXH3 of the pieces, one after another.
uint64_t checksumOf(std::span<const std::string_view> pieces);

/// The same of a mapped file's bytes, of which it holds only a little in memory at a time.
uint64_t checksumOfMapped(std::string_view bytes);

}  // namespace q8c
