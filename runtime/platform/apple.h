#pragma once

#include <sys/sysctl.h>

#include <cstdint>

namespace q8c::system {

/// 0 if this release of the system lacks it.
inline int64_t settingNamed(const char* name) {
  // Some have four bytes, which are the low ones.
  int64_t value = 0;
  size_t bytes = sizeof(value);
  return sysctlbyname(name, &value, &bytes, nullptr, 0) == 0 ? value : 0;
}

}  // namespace q8c::system
