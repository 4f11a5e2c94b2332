#include "tests/support/allocations.h"

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>

namespace {
#ifdef Q8C_SANITIZER_ALLOCATES
// A sanitizer allocates as a worker starts, at any time, so only the plain build counts workers.
thread_local size_t allocations = 0;
thread_local size_t total = 0;
#else
std::atomic<size_t> allocations = 0;
std::atomic<size_t> total = 0;
#endif

void count(size_t bytes) {
  ++allocations;
  total += bytes;
}
}  // namespace

size_t q8c::testing::allocationCount() { return allocations; }
size_t q8c::testing::allocatedBytes() { return total; }

#ifdef Q8C_SANITIZER_ALLOCATES
extern "C" void __sanitizer_malloc_hook(const volatile void* /*memory*/, size_t bytes) {
  count(bytes);
}
#else
void* operator new(size_t bytes) {
  count(bytes);
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  count(bytes);
  return std::malloc(bytes);
}
void* operator new(size_t bytes, std::align_val_t alignment) {
  count(bytes);
  // Windows lacks aligned_alloc. The start of the allocation is kept before the memory.
  const auto step = static_cast<size_t>(alignment);
  auto* start = static_cast<char*>(std::malloc(bytes + step));
  if (start == nullptr) throw std::bad_alloc();
  char* memory = start + step - reinterpret_cast<uintptr_t>(start) % step;
  reinterpret_cast<char**>(memory)[-1] = start;
  return memory;
}
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  if (memory != nullptr) std::free(static_cast<char**>(memory)[-1]);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
#endif
