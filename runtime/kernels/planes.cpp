#include "runtime/kernels/factories.h"
#include "runtime/kernels/fused.h"
#include "runtime/kernels/requantization.h"
#include "runtime/kernels/work.h"

namespace q8c::kernels {
namespace {

constexpr int64_t kChunk = 1024;

class PlaneQuantizer final : public Kernel {
 public:
  PlaneQuantizer(const QuantizeOp& op, const Loops& loops)
      : params_(quantizeParams(op)), loops_(loops) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const Dims& dims = call.inputs[0].dims;
    const int64_t planes = dims[1];
    const int64_t pixels = dims.product(2, 4);
    const int64_t chunks = divideUp(pixels, kChunk);
    forEachItem(call.pool, dims[0] * chunks, planes * kChunk, [&](int64_t item, int /*thread*/) {
      const int64_t image = item / chunks * planes * pixels;
      const int64_t first = item % chunks * kChunk;
      const int64_t count = std::min(kChunk, pixels - first);
      int8_t levels[kMaxPlanes][kChunk];
      for (int64_t plane = 0; plane < planes; ++plane) {
        const void* from =
            static_cast<const float*>(call.inputs[0].data) + image + plane * pixels + first;
        loops_.quantize(&from, levels[plane], count, params_);
      }
      loops_.interleave(reinterpret_cast<const int8_t*>(levels), planes, kChunk, count,
                        static_cast<int8_t*>(call.result) + image + first * planes);
    });
    return {};
  }

 private:
  MapParams params_;
  const Loops& loops_;
};

}  // namespace

KernelPtr makePlaneQuantizer(const QuantizeOp& op, Isa isa) {
  return std::make_unique<PlaneQuantizer>(op, loopsFor(isa));
}

}  // namespace q8c::kernels
