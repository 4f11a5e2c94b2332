#pragma once

#include <cstdint>
#include <limits>
#include <string>

namespace q8c {

/// The tightest limits of Linux's control groups, of version 1 or 2, around a process: those of its
/// own groups, and of all that they lie in.
struct CgroupLimits {
  /// The CPUs' worth of time, rounded up.
  int64_t cpus = std::numeric_limits<int64_t>::max();
  int64_t memoryBytes = std::numeric_limits<int64_t>::max();

  /// `process` is a folder such as /proc/self.
  static CgroupLimits of(const std::string& process = "/proc/self");
};

}  // namespace q8c
