#define HWY_COMPILE_ONLY_SCALAR
#include <numeric>

#include "runtime/kernels/loops/table-inl.h"

namespace q8c::kernels {
namespace {

/// Integer sums are unsigned so that they may wrap.
template <class T, class Sum>
void multiplyPanel(const PanelProduct& product) {
  constexpr int64_t kPerWord = kWordBytes / sizeof(T);
  const Runs& runs = product.runs;
  for (int64_t row = 0; row < product.rowCount; ++row) {
    Sum sums[kPanelColumns] = {};
    const auto* line = reinterpret_cast<const T*>(product.panel);
    for (int64_t outer = 0; outer < runs.outerCount; ++outer) {
      for (int64_t inner = 0; inner < runs.innerCount; ++inner) {
        const auto* a = reinterpret_cast<const T*>(product.rows[row] + outer * runs.outerBytes +
                                                   inner * runs.innerBytes);
        for (int64_t word = 0; word < runs.words; ++word) {
          for (int64_t column = 0; column < kPanelColumns; ++column) {
            const T* b = line + column * kPerWord;
            sums[column] += static_cast<Sum>(a[0] * b[0]);
            if constexpr (kPerWord == 2) sums[column] += static_cast<Sum>(a[1] * b[1]);
          }
          a += kPerWord;
          line += kPanelColumns * kPerWord;
        }
      }
    }
    std::memcpy(product.sums + row * product.sumRowBytes, sums, sizeof(sums));
  }
}

template <int64_t Bits>
void multiplyPanelOfBlocks(const BlockProduct& product) {
  const int64_t blocks = product.a.blocks;
  const BlockMatrix panel{kPanelColumns, blocks * kBlockLength, Bits, product.hasFloatScales};
  const TensorView stored{DType::Uint8, panel.dims(), product.panel};
  for (int64_t column = 0; column < product.columns; ++column) {
    for (int64_t row = 0; row < product.rows; ++row)
      product.result[row * product.resultStride + column] = product.bias ? product.bias[column] : 0;
    for (int64_t block = 0; block < blocks; ++block) {
      const BlockMatrix::Block weights = panel.read(stored, column, block);
      for (int64_t row = 0; row < product.rows; ++row) {
        const BlockRows a = product.a.from(row);
        const int32_t sum = std::inner_product(weights.levels.begin(), weights.levels.end(),
                                               a.levels + block * kBlockLength, 0);
        float& total = product.result[row * product.resultStride + column];
        total = multiplyAdd(static_cast<float>(sum), weights.scale * a.scales[block], total);
      }
    }
  }
}

template <int64_t Bits>
void multiplyBlocks(std::span<const BlockProduct> products) {
  std::ranges::for_each(products, multiplyPanelOfBlocks<Bits>);
}

}  // namespace

const Loops& scalarLoops() {
  static constexpr Loops kLoops = HWY_NAMESPACE::makeLoops(
      {.floats = multiplyPanel<float, float>, .int16s = multiplyPanel<int16_t, uint32_t>},
      {multiplyBlocks<4>, multiplyBlocks<8>});
  return kLoops;
}

}  // namespace q8c::kernels
