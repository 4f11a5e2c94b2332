#include "runtime/platform/cgroups.h"

#include <filesystem>

#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

/// Stands for /proc/self and for the groups that are mounted below it.
struct FakeSystem : TempFolder {
  void put(const std::string& name, const std::string& contents) {
    std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
    write(name, contents);
  }
  [[nodiscard]] CgroupLimits limits() const { return CgroupLimits::of(path("")); }
};

}  // namespace

TEST_CASE_METHOD(FakeSystem, "the tightest limit of the nested groups counts") {
  put("mountinfo",
      fmt::format("30 20 0:26 / {} rw shared:4 - cgroup2 cgroup2 rw\n", path("groups")));
  put("cgroup", "0::/pods/one/worker\n");
  put("groups/pods/cpu.max", "800000 100000\n");
  put("groups/pods/memory.max", "5000\n");
  put("groups/pods/one/cpu.max", "250000 100000\n");
  put("groups/pods/one/worker/cpu.max", "max 100000\n");
  put("groups/pods/one/worker/memory.max", "max\n");
  put("groups/pods/other/cpu.max", "100000 100000\n");
  CHECK(limits().cpus == 3);
  CHECK(limits().memoryBytes == 5000);
}

TEST_CASE_METHOD(FakeSystem, "groups of version 1 count, also where a container mounts its own") {
  put("mountinfo", fmt::format("31 20 0:27 /box {} rw - cgroup cgroup rw,cpu,cpuacct\n"
                               "32 20 0:28 / {} rw - cgroup cgroup rw,memory\n",
                               path("cpu"), path("memory")));
  put("cgroup", "5:memory:/service\n4:cpu,cpuacct:/box/job\n");
  put("cpu/cpu.cfs_quota_us", "-1\n");
  put("cpu/cpu.cfs_period_us", "100000\n");
  put("cpu/job/cpu.cfs_quota_us", "200000\n");
  put("cpu/job/cpu.cfs_period_us", "100000\n");
  put("memory/service/memory.limit_in_bytes", "4096\n");
  CHECK(limits().cpus == 2);
  CHECK(limits().memoryBytes == 4096);
}

TEST_CASE_METHOD(FakeSystem, "without groups there is no limit") {
  CHECK(limits().cpus == CgroupLimits().cpus);
}
