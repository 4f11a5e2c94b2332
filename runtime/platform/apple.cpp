// Memory and CPUs on macOS and iOS.

#include "runtime/platform/apple.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "support/system.h"

namespace q8c::system {

void discardPages(const void* start, size_t bytes) {
  const auto page = static_cast<size_t>(getpagesize());
  const size_t skipped = -reinterpret_cast<uintptr_t>(start) % page;
  if (bytes >= skipped + page)
    madvise(static_cast<char*>(const_cast<void*>(start)) + skipped, (bytes - skipped) / page * page,
            MADV_FREE);
}

void preferLargePages(void* /*start*/, size_t /*bytes*/) {}

bool overcommits(size_t bytes) {
  // Swap grows as it is needed, so this only stops what could never be of use.
  constexpr size_t kTimesMemory = 4;
  static const auto memory = static_cast<size_t>(settingNamed("hw.memsize"));
  return memory > 0 && bytes / kTimesMemory > memory;
}

/// A loop waits for its slowest thread, so the efficiency cores stay out.
int allowedCpus() { return static_cast<int>(settingNamed("hw.perflevel0.logicalcpu")); }

int64_t secondCacheBytes() {
  const int64_t shared = settingNamed("hw.perflevel0.l2cachesize");
  if (shared == 0) return settingNamed("hw.l2cachesize");
  return shared / std::max<int64_t>(settingNamed("hw.perflevel0.cpusperl2"), 1);
}

}  // namespace q8c::system
