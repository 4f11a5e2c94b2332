#pragma once

// Lets the asm statements of one file hold the instructions of Q8C_ARM_EXTENSION. No flag does
// that, since the compiler would then use them in code that other CPUs run.
#if defined(__aarch64__)

#include "runtime/kernels/loops/target_neon.h"

#if defined(__clang__)

#include <hwy/highway.h>

// Its assembler goes by each function's target. Those functions get a namespace of their own, so
// that the linker cannot take one of them for NEON's.
namespace hwy {
namespace Q8C_ARM_NAMESPACE = HWY_NAMESPACE;
}
#undef HWY_NAMESPACE
#undef HWY_ATTR
#undef HWY_BEFORE_NAMESPACE
#undef HWY_AFTER_NAMESPACE
#define HWY_NAMESPACE Q8C_ARM_NAMESPACE
#define HWY_ATTR __attribute__((target(Q8C_ARM_EXTENSION)))
#define HWY_BEFORE_NAMESPACE() HWY_PUSH_ATTRIBUTES(Q8C_ARM_EXTENSION) static_assert(true)
#define HWY_AFTER_NAMESPACE() HWY_POP_ATTRIBUTES static_assert(true)
#define Q8C_LATER_ARM ""

#elif defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_MATMUL_INT8)
#define Q8C_LATER_ARM ""
#else
#define Q8C_LATER_ARM ".arch armv8.6-a\n\t"
#endif

#endif
