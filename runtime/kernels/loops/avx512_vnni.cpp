#if defined(__x86_64__)

// Highway enables AVX-512 function by function. The two VNNI instructions are written out.
#define HWY_BASELINE_TARGETS HWY_AVX3
#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES
#define HWY_DISABLE_F16C
#if defined(__GNUC__) && !defined(__clang__)
// g++ 12 warns of its own intrinsics, which start from an undefined vector (GCC bug 105593).
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

#include "runtime/kernels/loops/quads-inl.h"
#include "runtime/kernels/loops/table-inl.h"
#include "runtime/kernels/loops/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {
namespace {

/// 6 x 4 sums, a line of each panel and a broadcast take 29 of the 32 registers.
template <class T>
struct Words {
  static constexpr int kRows = 6;
  static constexpr int kVectors = 4;
  static constexpr int kWords = 1;
  static constexpr bool kUnrolls = sizeof(T) < 4;
  static constexpr bool kHasOffset = sizeof(T) == 1;

  /// Unless they are volatile, g++ mixes the steps and then spills sums.
  static HWY_INLINE __m512 accumulate(__m512 a, __m512 b, __m512 sum) {
    if constexpr (sizeof(T) == 1) asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    if constexpr (sizeof(T) == 2) asm volatile("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sizeof(T) == 4 ? _mm512_fmadd_ps(a, b, sum) : sum;
  }

  template <int Vectors>
  static HWY_INLINE void step(const std::byte* row, const FloatVec (&lines)[1][Vectors],
                              FloatVec (&sums)[Vectors]) {
    const __m512 a = broadcastWord(row).raw;
    HWY_UNROLL(4)
    for (int vector = 0; vector < Vectors; ++vector)
      sums[vector].raw = accumulate(a, lines[0][vector].raw, sums[vector].raw);
  }
};

constexpr Loops kLoops = makeLoops({.panelsAtOnce = 4,
                                    .floats = multiplyPanels<Words<float>>,
                                    .int16s = multiplyPanels<Words<int16_t>>,
                                    .bytes = multiplyPanels<Words<uint8_t>>,
                                    .bytesToInt8 = multiplyPanels<Words<uint8_t>, int8_t>,
                                    .bytesToFloats = multiplyPanels<Words<uint8_t>, float>},
                                   {convolveQuads<Words<uint8_t>>, placeInBand});

}  // namespace
}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace q8c::kernels {

const Loops& avx512VnniLoops() { return HWY_NAMESPACE::kLoops; }

}  // namespace q8c::kernels

#endif
