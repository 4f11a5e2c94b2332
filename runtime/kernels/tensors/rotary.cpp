#include "runtime/kernels/factories.h"
#include "runtime/kernels/strides.h"
#include "runtime/kernels/work.h"

namespace q8c::kernels {
namespace {

void rotate(const float* x, const float* cos, const float* sin, int64_t half, float* __restrict y) {
  for (int64_t i = 0; i < half; ++i) y[i] = x[i] * cos[i] - x[i + half] * sin[i];
  for (int64_t i = half; i < 2 * half; ++i) y[i] = x[i] * cos[i] + x[i - half] * sin[i];
}

class RotaryKernel final : public Kernel {
 public:
  [[nodiscard]] Status run(const KernelCall& call) const override {
    const int64_t width = call.resultDims.back();
    const auto rowOf = [&](size_t operand, int64_t row) {
      return call.inputs[operand].values<float>().data() + row * width;
    };
    forEachItem(call.pool, call.resultDims.elements() / width, width,
                [&](int64_t row, int /*thread*/) {
                  const int64_t angles = broadcastRow(call.inputs[1].dims, call.resultDims, row);
                  rotate(rowOf(0, row), rowOf(1, angles), rowOf(2, angles), width / 2,
                         static_cast<float*>(call.result) + row * width);
                });
    return {};
  }
};

}  // namespace

KernelPtr make(const RotaryOp& /*op*/, const Request& /*request*/) {
  return std::make_unique<RotaryKernel>();
}

}  // namespace q8c::kernels
