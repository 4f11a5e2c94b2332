#include "support/default_arithmetic.h"

#include <cstdint>

namespace q8c {
namespace {

/// Reading the control register takes far less time than switching the whole environment.
bool isKnownToBeDefault() {
#if defined(__x86_64__)
  constexpr unsigned kFlags = 0x3F;
  constexpr unsigned kDefaultControl = 0x1F80;
  return (__builtin_ia32_stmxcsr() & ~kFlags) == kDefaultControl &&
         std::fegetround() == FE_TONEAREST;
#elif defined(__aarch64__)
  uint64_t control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  return control == 0;
#else
  return false;
#endif
}

}  // namespace

DefaultArithmetic::DefaultArithmetic() : isChanged_(!isKnownToBeDefault()) {
  if (!isChanged_) return;
  std::fegetenv(&hosts_);
  std::fesetenv(FE_DFL_ENV);
}

DefaultArithmetic::~DefaultArithmetic() {
  if (isChanged_) std::fesetenv(&hosts_);
}

}  // namespace q8c
