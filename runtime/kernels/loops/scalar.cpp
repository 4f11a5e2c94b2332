#define HWY_COMPILE_ONLY_SCALAR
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

}  // namespace

const Loops& scalarLoops() {
  static constexpr Loops kLoops = HWY_NAMESPACE::makeLoops(
      {.floats = multiplyPanel<float, float>, .int16s = multiplyPanel<int16_t, uint32_t>});
  return kLoops;
}

}  // namespace q8c::kernels
