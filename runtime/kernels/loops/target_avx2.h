#pragma once

// Highway enables, function by function, just the extensions that isAvailable() checks.
#define HWY_BASELINE_TARGETS HWY_AVX2
#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES
#define HWY_DISABLE_F16C
#include <immintrin.h>
