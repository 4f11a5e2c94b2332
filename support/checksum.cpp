#include "support/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace q8c {

uint64_t checksumOf(std::span<const std::string_view> pieces) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (const std::string_view piece : pieces)
    XXH3_64bits_update(&state, piece.data(), piece.size());
  return XXH3_64bits_digest(&state);
}

}  // namespace q8c
