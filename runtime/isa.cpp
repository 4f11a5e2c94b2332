#include "runtime/isa.h"

namespace q8c {

bool isAvailable(Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::Avx2) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  }
#endif
  return isa == Isa::Scalar;
}

Isa bestIsa() { return isAvailable(Isa::Avx2) ? Isa::Avx2 : Isa::Scalar; }

}  // namespace q8c
