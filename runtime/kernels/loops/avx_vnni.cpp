#if defined(__x86_64__)

#include "runtime/kernels/loops/target_avx2.h"
// The target comes first.
#include "runtime/kernels/loops/vnni-inl.h"

HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {
namespace {

// Without the prefix, these would be AVX-512's instructions of the same names.

struct Bytes {
  static HWY_INLINE FloatVec accumulate(FloatVec a, FloatVec b, FloatVec sum) {
    asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
    return sum;
  }
};

struct Int16s {
  static HWY_INLINE FloatVec accumulate(FloatVec a, FloatVec b, FloatVec sum) {
    asm volatile("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
    return sum;
  }
};

}  // namespace
}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace q8c::kernels {

const Loops& avxVnniLoops() {
  using namespace HWY_NAMESPACE;
  static const Loops kLoops = withVnni<Bytes, Int16s, 1>(avx2Loops());
  return kLoops;
}

}  // namespace q8c::kernels

#endif
