#include "runtime/isa.h"

namespace q8c {

bool isAvailable(Isa isa) {
#if defined(__x86_64__)
  const bool hasAvx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                       __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  if (isa == Isa::Avx2) return hasAvx2;
  if (isa == Isa::Avx512Vnni) {
    return hasAvx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vnni");
  }
#endif
  return isa == Isa::Scalar;
}

Isa bestIsa() {
  auto index = static_cast<uint8_t>(enumNames(Isa{}).size() - 1);
  while (!isAvailable(static_cast<Isa>(index))) --index;
  return static_cast<Isa>(index);
}

}  // namespace q8c
