#pragma once

#if defined(__aarch64__)

// The loops need vectors of a known size, so SVE stays off even if the compiler may use it.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#define HWY_COMPILE_ONLY_STATIC
#include <arm_neon.h>

// Lets an asm statement hold dotprod's and i8mm's instructions. No flag does that, since the
// compiler would then use them in code that other CPUs run.
#if defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_MATMUL_INT8)
#define Q8C_LATER_ARM ""
#else
#define Q8C_LATER_ARM ".arch armv8.6-a\n\t"
#endif

#endif
