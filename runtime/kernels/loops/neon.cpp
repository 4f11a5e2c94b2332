#if defined(__aarch64__)

#include "runtime/kernels/loops/target_neon.h"
// The target comes first.
#include "runtime/kernels/loops/blocks-inl.h"
#include "runtime/kernels/loops/table-inl.h"
#include "runtime/kernels/loops/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {
namespace {

struct Floats {
  static HWY_INLINE FloatVec accumulate(float a, FloatVec b, FloatVec sum) {
    return FloatVec(vfmaq_n_f32(sum.raw, b.raw, a));
  }
};

/// Two vectors of a line unzip into the first and the second halves of eight words, once for all
/// rows.
struct Int16Words {
  static constexpr int kRows = kTileRows;
  static constexpr int kVectors = 4;
  static constexpr int kWords = 1;
  static constexpr bool kUnrolls = false;
  static constexpr bool kHasOffset = false;

  template <int N>
  static HWY_INLINE void step(const std::byte* row, const FloatVec (&lines)[1][N],
                              FloatVec (&sums)[N]) {
#if defined(__clang__)
    // Its "x" takes only whole vectors.
    const float32x4_t a = vdupq_n_f32(loadWord(row));
#else
    const float a = loadWord(row);
#endif
    unrolled<N>([&](int i) Q8C_VECTOR_LAMBDA {
      const int16x8_t left = vreinterpretq_s16_f32(lines[0][i & ~1].raw);
      const int16x8_t right = vreinterpretq_s16_f32(lines[0][std::min(i | 1, N - 1)].raw);
      const int16x8_t firsts = vuzp1q_s16(left, right);
      const int16x8_t seconds = vuzp2q_s16(left, right);
      // A lane of int16 can come only from the first 16 registers, which "x" asks for.
      if (i % 2 == 0) {
        asm volatile("smlal %0.4s, %1.4h, %3.h[0]\n\tsmlal %0.4s, %2.4h, %3.h[1]"
                     : "+&w"(sums[i].raw)
                     : "w"(firsts), "w"(seconds), "x"(a));
      } else {
        asm volatile("smlal2 %0.4s, %1.8h, %3.h[0]\n\tsmlal2 %0.4s, %2.8h, %3.h[1]"
                     : "+&w"(sums[i].raw)
                     : "w"(firsts), "w"(seconds), "x"(a));
      }
    });
  }
};

/// A pair of products is within int16, unless both operands hold -128.
struct Bytes {
  static HWY_INLINE FloatVec accumulate(FloatVec w, FloatVec a, FloatVec sums) {
    const int8x16_t weights = vreinterpretq_s8_f32(w.raw);
    const int8x16_t levels = vreinterpretq_s8_f32(a.raw);
    const int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(weights), vget_low_s8(levels)),
                                       vmull_high_s8(weights, levels));
    return FloatVec(vreinterpretq_f32_s32(vpadalq_s16(vreinterpretq_s32_f32(sums.raw), pairs)));
  }
};

constexpr Loops kLoops = makeLoops({.floats = multiplyPanels<SingleWords<Floats, float, 4>>,
                                    .int16s = multiplyPanels<Int16Words>,
                                    .narrowInt16s = multiplyPanels<Narrow<Int16Words>>},
                                   blockLoopsOf<Bytes, 0>());

}  // namespace
}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace q8c::kernels {

const Loops& neonLoops() { return HWY_NAMESPACE::kLoops; }

}  // namespace q8c::kernels

#endif
