#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "q8c/runtime/function_ref.h"

#pragma GCC visibility push(default)

namespace q8c {

/// Runs loops on the calling thread and `threads - 1` workers, for one caller at a time. Each
/// thread starts with the same part of every loop, whose data its cache may hold, and then helps
/// the others. Between loops the workers spin briefly, then sleep. A forked child starts its own.
class ThreadPool {
 public:
  /// Takes a task's index and the index of the thread that runs it, for per-thread scratch.
  using Task = FunctionRef<void(int64_t task, int thread)>;

  static constexpr int kMaxThreads = 1024;

  /// It has from 1 to kMaxThreads threads, and fewer than asked for if the system allows no more.
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  /// The number of CPUs that this process may run on.
  static int availableCpus();

  [[nodiscard]] int threads() const { return static_cast<int>(workers_.size()) + 1; }

  /// Runs tasks [0, count), fewer than 2^31, in any order and waits for them. It allocates nothing;
  /// tasks must not call it again.
  void forEach(int64_t count, Task task);

 private:
  /// The tasks that nobody has taken yet: the first in the low half, and the end in the high one.
  struct alignas(64) Share {
    std::atomic<uint64_t> tasks = 0;
  };

  void startWorkers(int threads);
  void forgetWorkersOfParent();
  void work(int thread);
  void runTasks(int thread);
  template <class Condition>
  void await(Condition holds);
  void wakeSleepers();

  std::vector<Share> shares_;
  Task task_;
  std::atomic<bool> stopping_ = false;
  std::atomic<uint64_t> loop_ = 0;
  std::atomic<int64_t> unfinished_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::thread> workers_;
  /// Tells the process that the workers run in.
  unsigned generation_ = 0;
};

}  // namespace q8c

#pragma GCC visibility pop
