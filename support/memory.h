#pragma once

#include <cstddef>
#include <memory>

namespace q8c {

/// Buffers that q8c allocates or maps start on a cache line.
constexpr size_t kAlignment = 64;

constexpr size_t alignUp(size_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

/// Uninitialized memory on a cache line. Throws std::bad_alloc, as the containers do.
std::shared_ptr<std::byte> allocateAligned(size_t bytes);
/// Zeros, which take memory only once they are written to.
std::shared_ptr<std::byte> allocateZeros(size_t bytes);

}  // namespace q8c
