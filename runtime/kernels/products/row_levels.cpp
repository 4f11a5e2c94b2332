#include "runtime/kernels/products/row_levels.h"

#include <cstring>

#include "runtime/kernels/factories.h"
#include "runtime/kernels/fused.h"

namespace q8c::kernels {
namespace {

constexpr int64_t kRowsAtOnce = 16;

class RowQuantizer final : public Kernel {
 public:
  RowQuantizer(const DynamicRoundOp& op, DType levels, const Loops& loops)
      : op_(op), levels_(levels), loops_(loops) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const TensorView& x = call.inputs[0];
    const RowLevels levels{levels_, x.dims.back()};
    const int64_t rows = x.dims.product(0, x.dims.rank() - 1);
    forEachItem(call.pool, divideUp(rows, kRowsAtOnce), kRowsAtOnce * levels.length,
                [&](int64_t item, int /*thread*/) {
                  const int64_t row = item * kRowsAtOnce;
                  levels.quantize(loops_, op_,
                                  static_cast<const float*>(x.data) + row * levels.length,
                                  std::min(kRowsAtOnce, rows - row),
                                  static_cast<std::byte*>(call.result) + row * levels.rowBytes());
                });
    return {};
  }

 private:
  DynamicRoundOp op_;
  DType levels_;
  const Loops& loops_;
};

}  // namespace

void RowLevels::quantize(const Loops& loops, const DynamicRoundOp& op, const float* x, int64_t rows,
                         std::byte* to) const {
  const int64_t pitch = rowBytes();
  for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
    const int64_t count = std::min(kRowsAtOnce, rows - first);
    float scales[kRowsAtOnce];
    int32_t offsets[kRowsAtOnce];
    loops.quantizeRows(type)({x + first * length, count, length, length}, op,
                             {to + first * pitch, pitch, scales, offsets});
    for (int64_t i = 0; i < count; ++i) {
      std::byte* end = to + (first + i + 1) * pitch;
      std::memcpy(end - 2 * kWordBytes, &scales[i], kWordBytes);
      std::memcpy(end - kWordBytes, &offsets[i], kWordBytes);
    }
  }
}

void RowLevels::readTerms(const std::byte* first, int64_t rows, float* scales,
                          int32_t* offsets) const {
  const int64_t pitch = rowBytes();
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* end = first + (row + 1) * pitch;
    std::memcpy(&scales[row], end - 2 * kWordBytes, kWordBytes);
    std::memcpy(&offsets[row], end - kWordBytes, kWordBytes);
  }
}

int64_t quantizedRowBytes(DType levels, int64_t length) {
  return RowLevels{levels, length}.rowBytes();
}

KernelPtr makeRowQuantizer(const DynamicRoundOp& op, DType levels, Isa isa) {
  return std::make_unique<RowQuantizer>(op, levels, loopsFor(isa));
}

}  // namespace q8c::kernels
