#include "support/forks.h"

#if !defined(_WIN32)
#include <pthread.h>
#endif

#include <atomic>

namespace q8c {

unsigned forkGeneration() {
  static std::atomic<unsigned> generation = 0;
#if !defined(_WIN32)
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { ++generation; });
#endif
  return generation.load(std::memory_order_relaxed);
}

}  // namespace q8c
