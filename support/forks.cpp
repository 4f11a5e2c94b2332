#include "support/forks.h"

#include <pthread.h>

#include <atomic>

namespace q8c {

unsigned forkGeneration() {
  static std::atomic<unsigned> generation = 0;
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation.load(std::memory_order_relaxed);
}

}  // namespace q8c
