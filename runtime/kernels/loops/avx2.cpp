#if defined(__x86_64__)

#include "runtime/kernels/loops/target_avx2.h"
// The target comes first.
#include "runtime/kernels/loops/blocks-inl.h"
#include "runtime/kernels/loops/table-inl.h"
#include "runtime/kernels/loops/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {
namespace {

// Given intrinsics, compilers hoist the integer multiplications and then spill the sums.

alignas(32) constexpr int16_t kOnes[16] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

struct FloatWords {
  static HWY_INLINE FloatVec accumulate(FloatVec a, FloatVec b, FloatVec sum) {
    return hn::MulAdd(a, b, sum);
  }
};

struct Int16Words {
  static HWY_INLINE FloatVec accumulate(FloatVec a, FloatVec b, FloatVec sum) {
    __m256 product;
    asm("vpmaddwd %[a], %[b], %[product]\n\t"
        "vpaddd %[product], %[sum], %[sum]"
        : [sum] "+x"(sum.raw), [product] "=x"(product)
        : [a] "x"(a.raw), [b] "x"(b.raw));
    return sum;
  }
};

struct LanesOf2 {
  static HWY_INLINE FloatVec accumulate(FloatVec a, FloatVec b, FloatVec sum) {
    __m256 product;
    asm("vpmaddubsw %[b], %[a], %[product]\n\t"
        "vpmaddwd %[ones], %[product], %[product]\n\t"
        "vpaddd %[product], %[sum], %[sum]"
        : [sum] "+x"(sum.raw), [product] "=x"(product)
        : [a] "x"(a.raw), [b] "x"(b.raw), [ones] "m"(kOnes));
    return sum;
  }
};

/// 4 x 2 sums, four vectors of the panel, two broadcasts and two products fill the registers.
struct LanesOf4 {
  static constexpr int kRows = 4;
  static constexpr int kVectors = 2;
  static constexpr int kWords = 2;
  static constexpr bool kUnrolls = false;
  static constexpr bool kHasOffset = true;

  template <int Vectors>
  static HWY_INLINE void step(const std::byte* row, const FloatVec (&lines)[2][Vectors],
                              FloatVec (&sums)[Vectors]) {
    const __m256 first = broadcastWord(row).raw;
    const __m256 second = broadcastWord(row + kWordBytes).raw;
    HWY_UNROLL(2)
    for (int vector = 0; vector < Vectors; ++vector) {
      __m256 sum = sums[vector].raw;
      __m256 lanes;
      __m256 more;
      asm("vpmaddubsw %[b0], %[a0], %[lanes]\n\t"
          "vpmaddubsw %[b1], %[a1], %[more]\n\t"
          "vpaddw %[more], %[lanes], %[lanes]\n\t"
          "vpmaddwd %[ones], %[lanes], %[lanes]\n\t"
          "vpaddd %[lanes], %[sum], %[sum]"
          : [sum] "+x"(sum), [lanes] "=&x"(lanes), [more] "=x"(more)
          : [a0] "x"(first), [a1] "x"(second), [b0] "x"(lines[0][vector].raw),
            [b1] "x"(lines[1][vector].raw), [ones] "m"(kOnes));
      sums[vector].raw = sum;
    }
  }
};

/// The lines of two words stay in registers for all rows, and the others are read as they are used.
struct LanesOf8 {
  static constexpr int kRows = 4;
  static constexpr int kVectors = 2;
  static constexpr int kWords = 4;
  static constexpr bool kUnrolls = false;
  static constexpr bool kHasOffset = true;

  template <int Vectors>
  static HWY_INLINE void stepFromMemory(const std::byte* row, const std::byte* line,
                                        FloatVec (&sums)[Vectors]) {
    const auto* weights = reinterpret_cast<const __m256*>(line);
    __m256 lanes[Vectors];
    HWY_UNROLL(4)
    for (int word = 0; word < kWords; ++word) {
      const __m256 a = broadcastWord(row + word * kWordBytes).raw;
      HWY_UNROLL(2)
      for (int vector = 0; vector < Vectors; ++vector) {
        const __m256& b = weights[word * kVectors + vector];
        __m256 more;
        if (word == 0) {
          asm volatile("vpmaddubsw %2, %1, %0" : "=x"(lanes[vector]) : "x"(a), "x"(b));
          continue;
        }
        if (word == 1) {
          asm volatile("vpmaddubsw %2, %1, %0" : "=x"(more) : "x"(a), "x"(b));
        } else {
          asm volatile("vpmaddubsw %2, %1, %0" : "=x"(more) : "x"(a), "m"(b));
        }
        asm volatile("vpaddw %1, %0, %0" : "+x"(lanes[vector]) : "x"(more));
      }
    }
    HWY_UNROLL(2)
    for (int vector = 0; vector < Vectors; ++vector) {
      __m256 sum = sums[vector].raw;
      asm volatile(
          "vpmaddwd %[ones], %[lanes], %[lanes]\n\t"
          "vpaddd %[lanes], %[sum], %[sum]"
          : [sum] "+x"(sum), [lanes] "+x"(lanes[vector])
          : [ones] "m"(kOnes));
      sums[vector].raw = sum;
    }
  }
};

/// Lanes of any length for a single row, which waits for loads and has registers to spare.
template <int Words>
struct RowLanes {
  static constexpr bool kHasOffset = true;

  template <int Vectors>
  static HWY_INLINE void multiplyTile(const PanelProduct& product, const std::byte* (&rows)[1],
                                      FloatVec (&sums)[1][Vectors], uintptr_t& /*fetch*/) {
    const auto* weights = reinterpret_cast<const __m256i*>(product.panel);
    const std::byte* row = rows[0];
    HWY_UNROLL(4)
    for (int64_t left = product.runs.words / Words; left > 0; --left) {
      __m256i lanes[Vectors] = {};
      unrolled<Words>([&](int /*word*/) Q8C_VECTOR_LAMBDA {
        const __m256i a = _mm256_castps_si256(broadcastWord(row).raw);
        row += kWordBytes;
        unrolled<Vectors>([&](int i) Q8C_VECTOR_LAMBDA {
          lanes[i] = _mm256_add_epi16(lanes[i], _mm256_maddubs_epi16(a, *weights++));
        });
      });
      unrolled<Vectors>([&](int i) Q8C_VECTOR_LAMBDA {
        const IntVec wide{_mm256_madd_epi16(lanes[i], _mm256_set1_epi16(1))};
        sums[0][i] = hn::BitCast(FloatTag(), hn::BitCast(IntTag(), sums[0][i]) + wide);
      });
    }
  }
};

/// A block's sixteen products in a lane are within 16 * 15 * 128, so int16 holds them.
struct NibbleDot {
  static constexpr int kOffset = 8;
  static constexpr bool kReadsWords = false;

  static HWY_INLINE FloatVec accumulate(FloatVec w, FloatVec a, FloatVec sums) {
    __m256 product;
    asm volatile(
        "vpmaddubsw %[a], %[w], %[product]\n\t"
        "vpaddw %[product], %[sums], %[sums]"
        : [sums] "+x"(sums.raw), [product] "=x"(product)
        : [a] "x"(a.raw), [w] "x"(w.raw));
    return sums;
  }
  static HWY_INLINE IntVec widen(FloatVec sums) {
    return IntVec{_mm256_madd_epi16(_mm256_castps_si256(sums.raw), _mm256_set1_epi16(1))};
  }
};

/// A pair of full bytes could saturate vpmaddubsw.
struct WordDot : Int16Words {
  static constexpr int kOffset = 0;
  static constexpr bool kReadsWords = true;

  static HWY_INLINE IntVec widen(FloatVec sums) {
    return hn::ShiftRight<8>(hn::BitCast(IntTag(), sums));
  }
};

constexpr FinishingTiles kFinishing[] = {
    kFinishingTiles<SingleWords<Int16Words, int16_t, 2>>,
    kFinishingTiles<SingleWords<LanesOf2, int8_t, 2>, RowLanes<1>>,
    kFinishingTiles<LanesOf4, RowLanes<2>>, kFinishingTiles<LanesOf8, RowLanes<4>>};

// In a tile of 6 x 2, the sums, a line, a broadcast and a product fill the 16 registers.
constexpr Loops kLoops =
    makeLoops({.floats = multiplyPanels<SingleWords<FloatWords, float, 2>>,
               .int16s = multiplyPanels<SingleWords<Int16Words, int16_t, 2>>,
               .narrowInt16s = multiplyPanels<Narrow<SingleWords<Int16Words, int16_t, 2>>>,
               .bytesInLanesOf2 = multiplyPanels<SingleWords<LanesOf2, int8_t, 2>>,
               .bytesInLanesOf4 = multiplyPanels<LanesOf4>,
               .bytesInLanesOf8 = multiplyPanels<LanesOf8>,
               .finishingTiles = kFinishing},
              {multiplyBlocks<NibbleDot, 4>, multiplyBlocks<WordDot, 8>, widenLevels});

}  // namespace
}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace q8c::kernels {

const Loops& avx2Loops() { return HWY_NAMESPACE::kLoops; }

}  // namespace q8c::kernels

#endif
