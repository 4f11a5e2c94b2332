#if defined(__aarch64__)

#define Q8C_ARM_EXTENSION "dotprod"
#define Q8C_ARM_NAMESPACE N_DOTPROD
#include "runtime/kernels/loops/target_later_arm.h"
// The target comes first.
#include "runtime/kernels/loops/blocks-inl.h"
#include "runtime/kernels/loops/quads-inl.h"
#include "runtime/kernels/loops/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {
namespace {

struct Bytes {
  static HWY_INLINE FloatVec accumulate(float a, FloatVec b, FloatVec sum) {
    asm volatile(Q8C_LATER_ARM "sdot %0.4s, %2.16b, %1.4b[0]" : "+w"(sum.raw) : "w"(a), "w"(b.raw));
    return sum;
  }

  static HWY_INLINE FloatVec accumulate(FloatVec a, FloatVec b, FloatVec sum) {
    asm volatile(Q8C_LATER_ARM "sdot %0.4s, %2.16b, %1.16b"
                 : "+w"(sum.raw)
                 : "w"(a.raw), "w"(b.raw));
    return sum;
  }
};

}  // namespace
}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace q8c::kernels {

const Loops& dotprodLoops() {
  using namespace HWY_NAMESPACE;
  static const Loops kLoops = [] {
    Loops loops = neonLoops();
    useForBytes<SingleWords<Bytes, int8_t, kVectorsPerPanel>>(loops.products);
    loops.products.byteSpeedup = 4;
    loops.quads = quadLoopsOf<Bytes>();
    loops.blocks = blockLoopsOf<Bytes, 0>();
    return loops;
  }();
  return kLoops;
}

}  // namespace q8c::kernels

#endif
