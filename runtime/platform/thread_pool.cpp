#include "q8c/runtime/thread_pool.h"

#include <algorithm>
#include <cassert>
#include <chrono>
#include <limits>
#include <memory>
#include <optional>
#include <system_error>

#include "support/default_arithmetic.h"
#include "support/forks.h"
#include "support/system.h"

namespace q8c {
namespace {

/// Long enough to bridge the serial work between two loops, so that workers wake once in a call.
constexpr std::chrono::microseconds kSpinTime{500};
/// After this many checks, a waiting thread lets others have its CPU.
constexpr int kEagerChecks = 256;
constexpr uint64_t kOneEnd = uint64_t{1} << 32;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Its owner takes a share's tasks from the front, and helpers from the back.
std::optional<int64_t> take(std::atomic<uint64_t>& share, bool fromFront) {
  for (uint64_t tasks = share; tasks % kOneEnd < tasks / kOneEnd;) {
    if (share.compare_exchange_weak(tasks, fromFront ? tasks + 1 : tasks - kOneEnd)) {
      return fromFront ? tasks % kOneEnd : tasks / kOneEnd - 1;
    }
  }
  return std::nullopt;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(threads > 1 ? std::min(threads, kMaxThreads) : 0) {
  workers_.reserve(shares_.size());
  startWorkers(static_cast<int>(shares_.size()));
}

void ThreadPool::startWorkers(int threads) {
  generation_ = forkGeneration();
  try {
    for (int thread = 1; thread < threads; ++thread)
      workers_.emplace_back([this, thread] { work(thread); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // The others take the shares of the threads that are missing.
  }
}

void ThreadPool::forgetWorkersOfParent() {
  // Destroying any of these would wait for the threads that the fork left behind.
  for (std::thread& worker : workers_) std::construct_at(&worker);
  workers_.clear();
  std::construct_at(&mutex_);
  std::construct_at(&changed_);
  sleepers_ = 0;
}

ThreadPool::~ThreadPool() {
  if (generation_ != forkGeneration()) forgetWorkersOfParent();
  stopping_ = true;
  ++loop_;
  wakeSleepers();
  for (std::thread& worker : workers_) worker.join();
}

int ThreadPool::availableCpus() {
  if (const int allowed = system::allowedCpus(); allowed > 0) return allowed;
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

template <class Condition>
void ThreadPool::await(Condition holds) {
  for (int check = 0; check < kEagerChecks; ++check) {
    if (holds()) return;
    relax();
  }
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (std::chrono::steady_clock::now() < deadline) {
    if (holds()) return;
    std::this_thread::yield();
  }
  std::unique_lock lock(mutex_);
  ++sleepers_;
  changed_.wait(lock, holds);
  --sleepers_;
}

void ThreadPool::wakeSleepers() {
  if (sleepers_ == 0) return;
  // The lock keeps the signal from falling between a sleeper's check and its wait.
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

void ThreadPool::forEach(int64_t count, Task task) {
  if (workers_.empty() || count < 2) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  assert(count <= std::numeric_limits<int32_t>::max());
  if (generation_ != forkGeneration()) {
    const int before = threads();
    forgetWorkersOfParent();
    startWorkers(before);
  }
  // A worker reads `task_` only once it has taken a task, so one that is late holds nothing up.
  task_ = task;
  unfinished_ = count;
  const auto start = [&](size_t share) {
    return (count * share + shares_.size() - 1) / shares_.size();
  };
  for (size_t share = 0; share < shares_.size(); ++share) {
    shares_[share].tasks.store(start(share) + start(share + 1) * kOneEnd,
                               std::memory_order_release);
  }
  ++loop_;
  wakeSleepers();
  runTasks(0);
  await([this] { return unfinished_ == 0; });
}

void ThreadPool::runTasks(int thread) {
  int64_t finished = 0;
  for (size_t offset = 0; offset < shares_.size(); ++offset) {
    std::atomic<uint64_t>& share = shares_[(thread + offset) % shares_.size()].tasks;
    while (const std::optional<int64_t> index = take(share, offset == 0)) {
      task_(*index, thread);
      ++finished;
    }
  }
  const bool wasLast = finished > 0 && unfinished_.fetch_sub(finished) == finished;
  if (wasLast && thread > 0) wakeSleepers();
}

void ThreadPool::work(int thread) {
  const DefaultArithmetic arithmetic;
  for (uint64_t seen = 0;;) {
    await([&] { return loop_ != seen; });
    seen = loop_;
    if (stopping_) return;
    runTasks(thread);
  }
}

}  // namespace q8c
