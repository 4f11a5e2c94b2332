// Memory and CPUs on Linux and Android.

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "runtime/platform/cgroups.h"
#include "support/system.h"

namespace q8c::system {

void discardPages(const void* start, size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t skipped = -reinterpret_cast<uintptr_t>(start) % page;
  if (bytes < skipped + page) return;
  void* first = static_cast<char*>(const_cast<void*>(start)) + skipped;
  const size_t length = (bytes - skipped) / page * page;
  // The system would otherwise fill the gap again, to make a large page.
  madvise(first, length, MADV_NOHUGEPAGE);
  madvise(first, length, MADV_DONTNEED);
}

void preferLargePages(void* start, size_t bytes) { madvise(start, bytes, MADV_HUGEPAGE); }

bool overcommits(size_t bytes) {
  static const auto allowed = static_cast<size_t>(CgroupLimits::of().memoryBytes);
  struct sysinfo machine {};
  if (sysinfo(&machine) != 0) return false;
  return bytes / machine.mem_unit >
         std::min<size_t>(machine.totalram, allowed / machine.mem_unit) + machine.totalswap;
}

int allowedCpus() {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof(cpus), &cpus) != 0) return 0;
  return static_cast<int>(std::min<int64_t>(CPU_COUNT(&cpus), CgroupLimits::of().cpus));
}

int64_t secondCacheBytes() {
#if defined(_SC_LEVEL2_CACHE_SIZE)
  if (const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) return bytes;
#endif
  // The C library knows it only on x86. A kernel may be the first to ask, and must not allocate.
  const int file = open("/sys/devices/system/cpu/cpu0/cache/index2/size", O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  std::array<char, 16> text{};
  const ssize_t length = read(file, text.data(), text.size());
  close(file);
  int64_t kibibytes = 0;
  if (length > 0) std::from_chars(text.data(), text.data() + length, kibibytes);
  return kibibytes << 10;
}

}  // namespace q8c::system
