#if defined(__x86_64__)

#include "runtime/kernels/loops/target_avx512.h"
// The target comes first.
#include "runtime/kernels/loops/table-inl.h"
#include "runtime/kernels/loops/vnni-inl.h"

HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {
namespace {

struct Floats {
  static HWY_INLINE FloatVec accumulate(FloatVec a, FloatVec b, FloatVec sum) {
    return hn::MulAdd(a, b, sum);
  }
};

// Unless these are volatile, g++ mixes the steps and then spills sums.

struct Bytes {
  static HWY_INLINE FloatVec accumulate(FloatVec a, FloatVec b, FloatVec sum) {
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};

struct Int16s {
  static HWY_INLINE FloatVec accumulate(FloatVec a, FloatVec b, FloatVec sum) {
    asm volatile("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};

/// 6 x 4 sums, a line of each panel and a broadcast take 29 of the 32 registers.
constexpr Loops kLoops = withVnni<Bytes, Int16s, 4>(
    makeLoops({.floats = multiplyPanels<SingleWords<Floats, float, 4>>}));

}  // namespace
}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace q8c::kernels {

const Loops& avx512VnniLoops() { return HWY_NAMESPACE::kLoops; }

}  // namespace q8c::kernels

#endif
