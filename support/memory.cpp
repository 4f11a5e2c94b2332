#include "support/memory.h"

#if defined(__linux__)
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "support/cgroups.h"

namespace q8c {
namespace {

/// Linux may promise more than it has or allows, and then kill the process that uses it.
bool exceedsMemory([[maybe_unused]] size_t bytes) {
#if defined(__linux__)
  static const auto allowed = static_cast<size_t>(CgroupLimits::of().memoryBytes);
  struct sysinfo system {};
  if (sysinfo(&system) != 0) return false;
  return bytes / system.mem_unit >
         std::min<size_t>(system.totalram, allowed / system.mem_unit) + system.totalswap;
#else
  return false;
#endif
}

}  // namespace

void discardPages([[maybe_unused]] const void* start, [[maybe_unused]] size_t bytes) {
#if defined(__linux__)
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t skipped = -reinterpret_cast<uintptr_t>(start) % page;
  if (bytes < skipped + page) return;
  void* first = static_cast<char*>(const_cast<void*>(start)) + skipped;
  const size_t length = (bytes - skipped) / page * page;
  // The system would otherwise fill the gap again, to make a large page.
  madvise(first, length, MADV_NOHUGEPAGE);
  madvise(first, length, MADV_DONTNEED);
#endif
}

std::shared_ptr<std::byte> allocateZeros(size_t bytes) {
  void* memory = exceedsMemory(bytes) ? nullptr : std::calloc(bytes + kAlignment, 1);
  if (memory == nullptr) throw std::bad_alloc();
  return {std::shared_ptr<void>(memory, std::free),
          static_cast<std::byte*>(memory) + -reinterpret_cast<uintptr_t>(memory) % kAlignment};
}

std::shared_ptr<std::byte> allocateAligned(size_t bytes) {
  // Large pages spare both the faults of a first run and the misses of later ones.
  constexpr size_t kLargePage = size_t{2} << 20;
  const std::align_val_t alignment{bytes < kLargePage ? kAlignment : kLargePage};
  if (bytes >= kLargePage && exceedsMemory(bytes)) throw std::bad_alloc();
  auto* memory = static_cast<std::byte*>(::operator new(std::max<size_t>(bytes, 1), alignment));
#if defined(__linux__)
  if (bytes >= kLargePage) madvise(memory, bytes / kLargePage * kLargePage, MADV_HUGEPAGE);
#endif
  return {memory, [alignment](std::byte* start) { ::operator delete(start, alignment); }};
}

}  // namespace q8c
