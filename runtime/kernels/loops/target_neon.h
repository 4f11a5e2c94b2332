#pragma once

#if defined(__aarch64__)

// The loops need vectors of a known size, so SVE stays off even if the compiler may use it.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#define HWY_COMPILE_ONLY_STATIC
#include <arm_neon.h>

#endif
