#pragma once

#include <cstddef>
#include <cstring>

namespace q8c::kernels {

constexpr size_t kMostShortBytes = 64;

/// Copies up to twice `Piece` bytes as two pieces that may overlap, which takes less time than a
/// call of memcpy, and spills no registers.
template <size_t Piece = kMostShortBytes / 2>
[[gnu::always_inline]] inline void copyShort(void* to, const void* from, size_t bytes) {
  if (bytes >= Piece) {
    std::memcpy(to, from, Piece);
    std::memcpy(static_cast<char*>(to) + bytes - Piece,
                static_cast<const char*>(from) + bytes - Piece, Piece);
  } else if constexpr (Piece > 1) {
    copyShort<Piece / 2>(to, from, bytes);
  }
}

}  // namespace q8c::kernels
