#include "runtime/execution/bad_values.h"
#include "runtime/kernels/factories.h"
#include "runtime/kernels/fused.h"
#include "runtime/kernels/products/requantization.h"
#include "runtime/kernels/work.h"

// Quantization with a static scale.
namespace q8c::kernels {
namespace {

class Quantizer {
 public:
  Quantizer(const QuantizeOp& op, const Loops& loops)
      : params_(quantizeParams(op)),
        tails_(tailsOf(op)),
        loop_(loops.quantizeAndMeasure(op.dtype())) {}

  /// `levels` are int8 or int16, as the op says.
  void operator()(const KernelCall& call, int64_t first, int64_t count, void* levels) const {
    const float* values = static_cast<const float*>(call.inputs[0].data) + first;
    const Extent extent = loop_(values, count, params_, levels);
    if (call.alarms == nullptr) return;
    if (std::isinf(extent.min) || std::isinf(extent.max)) call.alarms->notFinite = true;
    if (extent.min < tails_.min || extent.max > tails_.max)
      call.alarms->clipping.store(true, std::memory_order_relaxed);
  }

 private:
  MapParams params_;
  FloatRange tails_;
  MeasuringQuantizer loop_;
};

class QuantizeKernel final : public Kernel {
 public:
  QuantizeKernel(const QuantizeOp& op, const Loops& loops)
      : quantize_(op, loops), width_(widthOf(op.dtype())) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    constexpr int64_t kChunk = 8192;
    const int64_t count = call.resultDims.elements();
    forEachItem(call.pool, divideUp(count, kChunk), kChunk, [&](int64_t chunk, int /*thread*/) {
      const int64_t first = chunk * kChunk;
      quantize_(call, first, std::min(kChunk, count - first),
                static_cast<std::byte*>(call.result) + first * width_);
    });
    return {};
  }

 private:
  Quantizer quantize_;
  int64_t width_;
};

class PlaneQuantizer final : public Kernel {
 public:
  PlaneQuantizer(const QuantizeOp& op, const Loops& loops) : quantize_(op, loops), loops_(loops) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    static constexpr int64_t kChunk = 2048;
    const Dims& dims = call.inputs[0].dims;
    const int64_t planes = dims[1];
    const int64_t pixels = dims.product(2, 4);
    const int64_t chunks = divideUp(pixels, kChunk);
    forEachItem(call.pool, dims[0] * chunks, planes * kChunk, [&](int64_t item, int /*thread*/) {
      const int64_t image = item / chunks * planes * pixels;
      const int64_t first = item % chunks * kChunk;
      const int64_t count = std::min(kChunk, pixels - first);
      int8_t levels[kMaxPlanes][kChunk];
      for (int64_t plane = 0; plane < planes; ++plane)
        quantize_(call, image + plane * pixels + first, count, levels[plane]);
      loops_.interleave(reinterpret_cast<const int8_t*>(levels), planes, kChunk, count,
                        static_cast<int8_t*>(call.result) + image + first * planes);
    });
    return {};
  }

 private:
  Quantizer quantize_;
  const Loops& loops_;
};

}  // namespace

KernelPtr make(const QuantizeOp& op, const Request& request) {
  return std::make_unique<QuantizeKernel>(op, request.loops);
}

KernelPtr makePlaneQuantizer(const QuantizeOp& op, Isa isa) {
  return std::make_unique<PlaneQuantizer>(op, loopsFor(isa));
}

}  // namespace q8c::kernels
