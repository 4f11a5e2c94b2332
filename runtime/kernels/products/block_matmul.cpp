#include <numeric>

#include "runtime/kernels/factories.h"
#include "runtime/kernels/products/requantization.h"
#include "runtime/kernels/work.h"

namespace q8c::kernels {
namespace {

class BlockDequantizeKernel final : public Kernel {
 public:
  [[nodiscard]] Status run(const KernelCall& call) const override {
    const BlockDequantizeOp& op = *call.op.as<BlockDequantizeOp>();
    const BlockMatrix& matrix = op.matrix;
    auto* result = static_cast<float*>(call.result);
    forEachItem(call.pool, matrix.rows, matrix.depth, [&](int64_t row, int /*thread*/) {
      matrix.dequantize(call.inputs[0], row, result + row * (op.transposes ? 1 : matrix.depth),
                        op.transposes ? matrix.rows : 1);
    });
    return {};
  }
};

class BlockMatmulKernel final : public Kernel {
 public:
  BlockMatmulKernel(const BlockMatmulOp& op, const Loops& loops)
      : matrix_(op.matrix), rounding_(op.rounding), loops_(loops) {}

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> /*inputs*/, const Dims& resultDims,
                                    int /*threads*/) const override {
    return Layout(matrix_, resultDims.elements() / matrix_.rows).scratch.bytes();
  }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const int64_t rows = call.resultDims.elements() / matrix_.rows;
    const Layout layout(matrix_, rows);
    const BlockRows a = layout.rowsIn(call.scratch);
    auto* shifts = reinterpret_cast<float*>(call.scratch + layout.shifts);
    forEachItem(call.pool, rows, matrix_.depth, [&](int64_t row, int /*thread*/) {
      const float* x = call.inputs[0].values<float>().data() + row * matrix_.depth;
      if (isByBlocks(rounding_.span)) {
        loops_.roundBlocks(x, matrix_.depth, rounding_, a.from(row));
      } else {
        shifts[row] = roundRow(x, a.from(row));
      }
      if (matrix_.bits == 8 && loops_.blocks.widen != nullptr) loops_.blocks.widen(a.from(row));
    });
    auto* result = static_cast<float*>(call.result);
    multiply(call, a, rows,
             call.inputs.size() > 2 ? call.inputs[2].values<float>().data() : nullptr, result);
    if (rounding_.symmetric) return {};

    // A zero point takes away a multiple of each weight row's sum, which a row of ones finds.
    const BlockRows ones = a.from(rows);
    std::fill_n(ones.levels, ones.blocks * kBlockLength, 1);
    describeBlocks(ones, 1);
    auto* weightSums = reinterpret_cast<float*>(call.scratch + layout.weightSums);
    multiply(call, ones, 1, nullptr, weightSums);
    forEachItem(call.pool, rows, matrix_.rows, [&](int64_t row, int /*thread*/) {
      for (int64_t i = 0; i < matrix_.rows; ++i)
        result[row * matrix_.rows + i] -= shifts[row] * weightSums[i];
    });
    return {};
  }

 private:
  /// With room for one row more.
  struct Layout {
    Layout(const BlockMatrix& matrix, int64_t rows)
        : blocks(matrix.blocks()),
          levels(scratch.add((rows + 1) * blocks * kBlockLength)),
          scales(scratch.add((rows + 1) * blocks * kWordBytes)),
          sums(scratch.add((rows + 1) * blocks * kWordBytes)),
          words(scratch.add((rows + 1) * blocks * kBlockLength * 2)),
          shifts(scratch.add(rows * kWordBytes)),
          weightSums(scratch.add(matrix.rows * kWordBytes)) {}

    [[nodiscard]] BlockRows rowsIn(std::byte* memory) const {
      return {reinterpret_cast<int8_t*>(memory + levels), reinterpret_cast<float*>(memory + scales),
              reinterpret_cast<int32_t*>(memory + sums), blocks,
              reinterpret_cast<int16_t*>(memory + words)};
    }

    ScratchLayout scratch;
    int64_t blocks;
    int64_t levels;
    int64_t scales;
    int64_t sums;
    int64_t words;
    int64_t shifts;
    int64_t weightSums;
  };

  static void describeBlocks(const BlockRows& row, float scale) {
    for (int64_t block = 0; block < row.blocks; ++block) {
      const int8_t* levels = row.levels + block * kBlockLength;
      row.scales[block] = scale;
      row.sums[block] = std::accumulate(levels, levels + kBlockLength, 0);
    }
  }

  /// With one scale. Gives the real value of the zero point.
  float roundRow(const float* x, const BlockRows& to) const {
    const Quantization chosen = quantizationFor(loops_.extent(x, matrix_.depth), rounding_);
    const void* inputs[] = {x};
    loops_.quantize(inputs, to.levels, matrix_.depth,
                    quantizeParams({chosen.scale, chosen.zeroPoint, rounding_.min, rounding_.max}));
    std::fill(to.levels + matrix_.depth, to.levels + to.blocks * kBlockLength, 0);
    describeBlocks(to, chosen.scale);
    return chosen.scale * static_cast<float>(chosen.zeroPoint);
  }

  /// A panel stays in the first cache while the rows of a band pass, and the band in the second.
  void multiply(const KernelCall& call, const BlockRows& a, int64_t rows, const float* bias,
                float* result) const {
    constexpr int64_t kRowStep = 8;
    constexpr int64_t kMacsPerElement = 4;
    const int64_t bands = divideUp(rows * matrix_.depth * matrix_.bits / 4, secondCacheBytes() / 3);
    const int64_t bandRows = roundUp(divideUp(rows, bands), kRowStep);
    // With few rows, the time goes to reading the weights.
    const int64_t streams = rows < kRowStep ? kPanelStreams : 1;
    const int64_t steps = divideUp(matrix_.panels(), streams);
    const BlockLoop loop = matrix_.bits == 4 ? loops_.blocks.nibbles : loops_.blocks.bytes;
    const int64_t work =
        std::min(rows, bandRows) * matrix_.depth * streams * kPanelColumns / kMacsPerElement;
    forEachItem(
        call.pool, divideUp(rows, bandRows) * steps, work, [&](int64_t item, int /*thread*/) {
          const int64_t row = item / steps * bandRows;
          std::array<BlockProduct, kPanelStreams> products;
          size_t count = 0;
          for (int64_t panel = item % steps; panel < matrix_.panels(); panel += steps) {
            const int64_t column = panel * kPanelColumns;
            products[count++] = {
                .a = a.from(row),
                .rows = std::min(bandRows, rows - row),
                .panel = bytesOf(call.inputs[1]) + panel * matrix_.blocks() * matrix_.tileBytes(),
                .tileBytes = matrix_.tileBytes(),
                .hasFloatScales = matrix_.hasFloatScales,
                .bias = bias != nullptr ? bias + column : nullptr,
                .columns = std::min(kPanelColumns, matrix_.rows - column),
                .result = result + row * matrix_.rows + column,
                .resultStride = matrix_.rows};
          }
          loop({products.data(), count});
        });
  }

  BlockMatrix matrix_;
  DynamicRoundOp rounding_;
  const Loops& loops_;
};

}  // namespace

KernelPtr make(const BlockDequantizeOp& /*op*/, const Request& /*request*/) {
  return std::make_unique<BlockDequantizeKernel>();
}

KernelPtr make(const BlockMatmulOp& op, const Request& request) {
  return std::make_unique<BlockMatmulKernel>(op, request.loops);
}

}  // namespace q8c::kernels
