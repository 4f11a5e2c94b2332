#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/function_ref.h"

namespace q8c {

/// Runs loops on the calling thread and `threads - 1` workers, for one caller at a time. Between
/// loops the workers spin briefly, then sleep.
class ThreadPool {
 public:
  /// Takes a task's index and the index of the thread that runs it, for per-thread scratch.
  using Task = FunctionRef<void(int64_t task, int thread)>;

  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  /// The number of CPUs that this process may run on.
  static int availableCpus();

  [[nodiscard]] int threads() const { return static_cast<int>(workers_.size()) + 1; }

  /// Runs tasks [0, count) in any order and waits for them. It allocates nothing; tasks must not
  /// call it again.
  void forEach(int64_t count, Task task);

 private:
  void work(int thread);
  void runTasks(int thread);
  template <class Condition>
  void await(Condition holds);
  void wakeAll();

  Task task_;
  int64_t count_ = 0;
  bool stopping_ = false;
  std::atomic<int64_t> next_ = 0;
  std::atomic<uint64_t> loop_ = 0;
  std::atomic<size_t> busyWorkers_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::thread> workers_;
};

}  // namespace q8c
