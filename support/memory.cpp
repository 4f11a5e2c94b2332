#include "support/memory.h"

#include <algorithm>
#include <cstdlib>
#include <new>

#include "support/system.h"

namespace q8c {

std::shared_ptr<std::byte> allocateZeros(size_t bytes) {
  void* memory = system::overcommits(bytes) ? nullptr : std::calloc(bytes + kAlignment, 1);
  if (memory == nullptr) throw std::bad_alloc();
  return {std::shared_ptr<void>(memory, std::free),
          static_cast<std::byte*>(memory) + -reinterpret_cast<uintptr_t>(memory) % kAlignment};
}

std::shared_ptr<std::byte> allocateAligned(size_t bytes) {
  // Large pages spare both the faults of a first run and the misses of later ones.
  constexpr size_t kLargePage = size_t{2} << 20;
  const std::align_val_t alignment{bytes < kLargePage ? kAlignment : kLargePage};
  if (bytes >= kLargePage && system::overcommits(bytes)) throw std::bad_alloc();
  auto* memory = static_cast<std::byte*>(::operator new(std::max<size_t>(bytes, 1), alignment));
  if (bytes >= kLargePage) system::preferLargePages(memory, bytes / kLargePage * kLargePage);
  return {memory, [alignment](std::byte* start) { ::operator delete(start, alignment); }};
}

}  // namespace q8c
