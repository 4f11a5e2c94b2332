#include "runtime/platform/cgroups.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace q8c {
namespace {

namespace fs = std::filesystem;

/// A file that is missing, or that says "max" or -1, sets no limit.
void tighten(CgroupLimits& limits, const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota > 0 && period > 0) limits.cpus = std::min(limits.cpus, (quota - 1) / period + 1);
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    int64_t bytes = 0;
    if (std::ifstream(group / name) >> bytes && bytes > 0)
      limits.memoryBytes = std::min(limits.memoryBytes, bytes);
  }
}

/// The process's group in a hierarchy with these mount options; for version 2 they are empty.
std::string groupIn(const std::string& process, const std::string& options) {
  std::ifstream groups(process + "/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    if (("," + options + ",").find("," + controllers + ",") != std::string::npos) return path;
  }
  return "";
}

}  // namespace

CgroupLimits CgroupLimits::of(const std::string& process) {
  CgroupLimits limits;
  std::ifstream mounts(process + "/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const size_t dash = line.find(" - cgroup");
    if (dash == std::string::npos) continue;
    std::string unused;
    std::string top;
    std::string mountPoint;
    std::string type;
    std::string options;
    std::istringstream(line) >> unused >> unused >> unused >> top >> mountPoint;
    std::istringstream(line.substr(dash)) >> unused >> type >> unused >> options;
    fs::path group = mountPoint;
    tighten(limits, group);
    // In a container, the mount shows only the groups from `top` down.
    const fs::path own = groupIn(process, type == "cgroup2" ? "" : options);
    for (const fs::path& below : own.lexically_relative(top)) {
      if (below == "..") break;
      tighten(limits, group /= below);
    }
  }
  return limits;
}

}  // namespace q8c
