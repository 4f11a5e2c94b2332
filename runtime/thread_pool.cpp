#include "runtime/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <limits>

#if defined(__linux__)
#include <sched.h>
#endif

namespace q8c {
namespace {

/// Long enough to bridge the serial work between two loops of one call.
constexpr std::chrono::microseconds kSpinTime{200};

#if defined(__linux__)
/// The CPUs' worth of time that a container allows, by version 2 of cgroups or version 1.
int64_t cpuQuota() {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? (quota + period - 1) / period : std::numeric_limits<int>::max();
}
#endif

}  // namespace

ThreadPool::ThreadPool(int threads) {
  for (int thread = 1; thread < threads; ++thread) {
    workers_.emplace_back([this, thread] { work(thread); });
  }
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++loop_;
  wakeAll();
  for (std::thread& worker : workers_) worker.join();
}

int ThreadPool::availableCpus() {
#if defined(__linux__)
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0)
    return static_cast<int>(std::min<int64_t>(CPU_COUNT(&cpus), cpuQuota()));
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

template <class Condition>
void ThreadPool::await(Condition holds) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!holds()) {
    if (std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    } else {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, holds);
    }
  }
}

void ThreadPool::wakeAll() {
  // The lock keeps the signal from falling between a sleeper's check and its wait.
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

void ThreadPool::forEach(int64_t count, Task task) {
  if (workers_.empty() || count < 2) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  task_ = task;
  count_ = count;
  next_ = 0;
  busyWorkers_ = workers_.size();
  ++loop_;
  wakeAll();
  runTasks(0);
  await([this] { return busyWorkers_ == 0; });
}

void ThreadPool::runTasks(int thread) {
  for (int64_t index = next_++; index < count_; index = next_++) task_(index, thread);
}

void ThreadPool::work(int thread) {
  for (uint64_t finished = 0;; ++finished) {
    await([&] { return loop_ != finished; });
    if (stopping_) return;
    runTasks(thread);
    if (--busyWorkers_ == 0) wakeAll();
  }
}

}  // namespace q8c
