#include <cmath>

#include "runtime/kernels/product.h"
#include "runtime/kernels/requantization.h"
#include "runtime/kernels/work.h"

// PT2E's dynamic quantization. As there, each step is one float32 operation.
namespace q8c::kernels {
namespace {

constexpr int64_t kChunk = 4096;

/// Calls run(first, count, thread) for pieces of at most kChunk elements.
template <class Run>
void forEachChunk(ThreadPool& pool, int64_t elements, Run run) {
  forEachItem(pool, divideUp(elements, kChunk), kChunk, [&](int64_t chunk, int thread) {
    run(chunk * kChunk, std::min(kChunk, elements - chunk * kChunk), thread);
  });
}

class DynamicQuantizer {
 public:
  DynamicQuantizer(const DynamicRoundOp& op, const Loops& loops) : op_(op), loops_(loops) {}

  static int64_t scratchBytes(int threads) {
    return roundUp(threads * int64_t{sizeof(Extent)}, kAlignment);
  }

  /// choose_qparams for the call's first operand.
  [[nodiscard]] Result<Quantization> choose(const KernelCall& call) const {
    const std::span<const float> x = call.inputs[0].values<float>();
    const std::span extents(reinterpret_cast<Extent*>(call.scratch), threadsOf(call.pool));
    std::fill(extents.begin(), extents.end(), Extent{});
    forEachChunk(call.pool, std::ssize(x), [&](int64_t first, int64_t count, int thread) {
      extents[thread].include(loops_.extent(x.data() + first, count));
    });
    Extent whole;
    for (const Extent& part : extents) whole.include(part);

    const float width = whole.max - whole.min;
    if (!std::isfinite(width)) {
      return Error{
          "dynamic quantization needs a finite range of values; check the inputs for NaN, "
          "infinity and overflow"};
    }
    const float scale = std::max(width / static_cast<float>(op_.max - op_.min), op_.eps);
    const int64_t zeroPoint = op_.min - static_cast<int64_t>(std::nearbyint(whole.min / scale));
    return Quantization{scale, static_cast<int32_t>(std::clamp(zeroPoint, op_.min, op_.max))};
  }

  void quantize(const float* x, int64_t count, Quantization chosen, int8_t* levels) const {
    const void* inputs[] = {x};
    loops_.quantize(inputs, levels, count,
                    quantizeParams({chosen.scale, chosen.zeroPoint, op_.min, op_.max}));
  }

 private:
  DynamicRoundOp op_;
  const Loops& loops_;
};

class DynamicRoundKernel final : public Kernel {
 public:
  DynamicRoundKernel(const DynamicRoundOp& op, const Loops& loops)
      : quantizer_(op, loops), loops_(loops) {}

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> /*inputs*/,
                                    const Dims& /*resultDims*/, int threads) const override {
    return DynamicQuantizer::scratchBytes(threads);
  }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const Quantization chosen = Q8C_TRY(quantizer_.choose(call));
    const std::span<const float> x = call.inputs[0].values<float>();
    forEachChunk(call.pool, std::ssize(x), [&](int64_t first, int64_t count, int /*thread*/) {
      int8_t levels[kChunk];
      quantizer_.quantize(x.data() + first, count, chosen, levels);
      loops_.dequantizeRow(levels, count, chosen.scale, chosen.zeroPoint,
                           static_cast<float*>(call.result) + first);
    });
    return {};
  }

 private:
  DynamicQuantizer quantizer_;
  const Loops& loops_;
};

/// Scratch holds the quantizer's part, the levels, and then the product's part.
class DynamicProductKernel final : public Kernel {
 public:
  DynamicProductKernel(const DynamicQuantizer& quantizer, ProductPtr product)
      : quantizer_(quantizer), product_(std::move(product)) {}

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> inputs, const Dims& resultDims,
                                    int threads) const override {
    const Operands operands(inputs, nullptr);
    return DynamicQuantizer::scratchBytes(threads) + alignUp(inputs[0].elements()) +
           product_->scratchBytes(operands.views(), resultDims, threads);
  }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const Quantization chosen = Q8C_TRY(quantizer_.choose(call));
    const std::span<const float> x = call.inputs[0].values<float>();
    std::byte* levels = call.scratch + DynamicQuantizer::scratchBytes(threadsOf(call.pool));
    forEachChunk(call.pool, std::ssize(x), [&](int64_t first, int64_t count, int /*thread*/) {
      quantizer_.quantize(x.data() + first, count, chosen,
                          reinterpret_cast<int8_t*>(levels) + first);
    });
    const Operands operands(call.inputs, levels);
    product_->multiply({call.op, operands.views(), call.resultDims, call.result,
                        levels + alignUp(x.size()), call.pool},
                       chosen);
    return {};
  }

 private:
  /// The inputs with levels in place of the first.
  class Operands {
   public:
    Operands(std::span<const TensorView> inputs, const std::byte* levels) : count_(inputs.size()) {
      std::copy(inputs.begin(), inputs.end(), views_.begin());
      views_[0] = {DType::Int8, inputs[0].dims, levels};
    }
    [[nodiscard]] std::span<const TensorView> views() const { return {views_.data(), count_}; }

   private:
    std::array<TensorView, 3> views_;
    size_t count_;
  };

  DynamicQuantizer quantizer_;
  ProductPtr product_;
};

template <class Product>
KernelPtr makeDynamicProduct(const DynamicQ8<Product>& op, const Request& request) {
  std::vector<KernelOperand> operands(request.operands.begin(), request.operands.end());
  operands[0] = {{DType::Int8, operands[0].type.shape}};
  return std::make_unique<DynamicProductKernel>(
      DynamicQuantizer(op.rounding(), request.loops),
      makeProduct(op.product, {.operands = operands, .loops = request.loops, .isDynamic = true}));
}

}  // namespace

KernelPtr make(const DynamicRoundOp& op, const Request& request) {
  return std::make_unique<DynamicRoundKernel>(op, request.loops);
}

KernelPtr make(const DynamicQ8<MatmulOp>& op, const Request& request) {
  return makeDynamicProduct(op, request);
}

KernelPtr make(const DynamicQ8<ConvOp>& op, const Request& request) {
  return makeDynamicProduct(op, request);
}

}  // namespace q8c::kernels
