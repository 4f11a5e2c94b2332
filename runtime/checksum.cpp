#include "runtime/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/files.h"

namespace q8c {

uint64_t checksumOf(std::span<const std::string_view> pieces) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (const std::string_view piece : pieces)
    XXH3_64bits_update(&state, piece.data(), piece.size());
  return XXH3_64bits_digest(&state);
}

uint64_t checksumOfMapped(std::string_view bytes) {
  constexpr size_t kPieceBytes = size_t{2} << 20;
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (size_t first = 0; first < bytes.size(); first += kPieceBytes) {
    const std::string_view piece = bytes.substr(first, kPieceBytes);
    XXH3_64bits_update(&state, piece.data(), piece.size());
    releaseMapped(piece.data(), piece.size());
  }
  return XXH3_64bits_digest(&state);
}

}  // namespace q8c
