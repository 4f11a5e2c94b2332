#include "runtime/memory.h"

#if defined(__linux__)
#include <sys/mman.h>
#include <sys/sysinfo.h>
#endif

#include <algorithm>
#include <new>

namespace q8c {

std::shared_ptr<std::byte> allocateAligned(size_t bytes) {
  // Large pages spare both the faults of a first run and the misses of later ones.
  constexpr size_t kLargePage = size_t{2} << 20;
  const std::align_val_t alignment{bytes < kLargePage ? kAlignment : kLargePage};
#if defined(__linux__)
  // Linux may promise more than it has, and then kill the process that uses it.
  struct sysinfo system {};
  if (bytes >= kLargePage && sysinfo(&system) == 0 &&
      bytes / system.mem_unit > system.totalram + system.totalswap)
    throw std::bad_alloc();
#endif
  auto* memory = static_cast<std::byte*>(::operator new(std::max<size_t>(bytes, 1), alignment));
#if defined(__linux__)
  if (bytes >= kLargePage) madvise(memory, bytes / kLargePage * kLargePage, MADV_HUGEPAGE);
#endif
  return {memory, [alignment](std::byte* start) { ::operator delete(start, alignment); }};
}

}  // namespace q8c
