#include "tests/support/allocations.h"

#include <atomic>
#include <cstdlib>
#include <new>

namespace {
#ifdef Q8C_SANITIZER_ALLOCATES
// A sanitizer allocates as a worker starts, at any time, so only the plain build counts workers.
thread_local size_t allocations = 0;
#else
std::atomic<size_t> allocations = 0;
#endif
}  // namespace

size_t q8c::testing::allocationCount() { return allocations; }

#ifdef Q8C_SANITIZER_ALLOCATES
extern "C" void __sanitizer_malloc_hook(const volatile void* /*memory*/, size_t /*bytes*/) {
  ++allocations;
}
#else
void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(bytes);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
#endif
