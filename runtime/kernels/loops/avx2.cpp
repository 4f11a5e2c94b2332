#if defined(__x86_64__)

// Highway enables, function by function, just the extensions that isAvailable() checks.
#define HWY_BASELINE_TARGETS HWY_AVX2
#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES
#define HWY_DISABLE_F16C
#include <immintrin.h>

#include "runtime/kernels/loops/table-inl.h"

HWY_BEFORE_NAMESPACE();
namespace q8c::kernels {
namespace {

// Words of both kinds travel in __m256, which loads, broadcasts and stores any bits.

struct FloatWords {
  static HWY_INLINE void accumulate(__m256 a, __m256 b, __m256& sum) {
    sum = _mm256_fmadd_ps(a, b, sum);
  }
};

struct Int16Words {
  /// Given intrinsics, compilers hoist the multiplications and then spill the sums.
  static HWY_INLINE void accumulate(__m256 a, __m256 b, __m256& sum) {
    __m256 product;
    __m256 total = sum;
    asm("vpmaddwd %[a], %[b], %[product]\n\t"
        "vpaddd %[product], %[total], %[total]"
        : [total] "+x"(total), [product] "=x"(product)
        : [a] "x"(a), [b] "x"(b));
    sum = total;
  }
};

/// 6 x 2 sums, two vectors of the panel, a broadcast and a product fill the 16 registers.
constexpr int kTileRows = 6;
constexpr int64_t kPrefetchBytes = 1024;

template <class Words, int Rows, int Vectors>
void multiplyTile(const PanelProduct& product, int64_t firstRow) {
  const std::byte* rows[Rows];
  __m256 sums[Rows][Vectors];
  HWY_UNROLL(6)
  for (int row = 0; row < Rows; ++row) {
    rows[row] = product.rows[firstRow + row];
    sums[row][0] = _mm256_setzero_ps();
    if constexpr (Vectors == 2) sums[row][1] = _mm256_setzero_ps();
  }

  const Runs& runs = product.runs;
  const auto* line = reinterpret_cast<const float*>(product.panel);
  for (int64_t outer = 0; outer < runs.outerCount; ++outer) {
    for (int64_t inner = 0; inner < runs.innerCount; ++inner) {
      int64_t offset = outer * runs.outerBytes + inner * runs.innerBytes;
      const int64_t end = offset + runs.words * kWordBytes;
      for (; offset != end; offset += kWordBytes, line += kPanelColumns) {
        // Unlike the intrinsic, this forms no pointer beyond the panel.
        asm("prefetcht0 %c1(%0)" : : "r"(line), "i"(kPrefetchBytes));
        const __m256 low = _mm256_load_ps(line);
        const __m256 high = _mm256_load_ps(line + 8);
        HWY_UNROLL(6)
        for (int row = 0; row < Rows; ++row) {
          float word;
          std::memcpy(&word, rows[row] + offset, sizeof(word));
          const __m256 a = _mm256_set1_ps(word);
          Words::accumulate(a, low, sums[row][0]);
          if constexpr (Vectors == 2) Words::accumulate(a, high, sums[row][1]);
        }
      }
    }
  }

  const int64_t rowBytes = product.sumRowBytes;
  std::byte* result = product.sums + firstRow * rowBytes;
  HWY_UNROLL(6)
  for (int row = 0; row < Rows; ++row) {
    auto* to = reinterpret_cast<float*>(result + row * rowBytes);
    _mm256_store_ps(to, sums[row][0]);
    if constexpr (Vectors == 2) _mm256_store_ps(to + 8, sums[row][1]);
  }
}

using Tile = void (*)(const PanelProduct&, int64_t);

template <class Words, int Vectors>
constexpr Tile kTiles[kTileRows] = {
    multiplyTile<Words, 1, Vectors>, multiplyTile<Words, 2, Vectors>,
    multiplyTile<Words, 3, Vectors>, multiplyTile<Words, 4, Vectors>,
    multiplyTile<Words, 5, Vectors>, multiplyTile<Words, 6, Vectors>};

template <class Words>
void multiplyPanel(const PanelProduct& product) {
  const Tile* tiles = product.columns > 8 ? kTiles<Words, 2> : kTiles<Words, 1>;
  for (int64_t row = 0; row < product.rowCount; row += kTileRows) {
    tiles[std::min<int64_t>(kTileRows, product.rowCount - row) - 1](product, row);
  }
}

}  // namespace
}  // namespace q8c::kernels
HWY_AFTER_NAMESPACE();

namespace q8c::kernels {

const Loops& avx2Loops() {
  static constexpr Loops kLoops =
      HWY_NAMESPACE::makeLoops(multiplyPanel<FloatWords>, multiplyPanel<Int16Words>);
  return kLoops;
}

}  // namespace q8c::kernels

#endif
