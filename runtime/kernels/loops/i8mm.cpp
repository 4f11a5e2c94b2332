#if defined(__aarch64__)

#define Q8C_ARM_EXTENSION "i8mm"
#define Q8C_ARM_NAMESPACE N_I8MM
#include "runtime/kernels/loops/target_later_arm.h"
// The target comes first.
#include "runtime/kernels/loops/tiles-inl.h"

// smmla multiplies two words of two rows by two words of two columns, and gives 2 x 2 sums.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {
namespace {

HWY_INLINE int32x4_t loadWords(const std::byte* line, int vector) {
  return vld1q_s32(reinterpret_cast<const int32_t*>(line) + vector * kLanes);
}

/// Zips each two lines of a run, so that a column's two words adjoin. An odd last line stays.
void arrangeBytes(std::byte* panel, int64_t runs, int64_t runWords) {
  int32x4_t totals[kVectorsPerPanel] = {};
  auto* line = reinterpret_cast<int32_t*>(panel + kPanelLineBytes);
  for (int64_t run = 0; run < runs; ++run) {
    for (int64_t word = 0; word < runWords; word += 2) {
      const bool isPair = word + 1 < runWords;
      int32x4x2_t words[kVectorsPerPanel];
      unrolled<kVectorsPerPanel>([&](int i) Q8C_VECTOR_LAMBDA {
        words[i] = {vld1q_s32(line + i * kLanes),
                    isPair ? vld1q_s32(line + kPanelColumns + i * kLanes) : vdupq_n_s32(0)};
        totals[i] =
            vpadalq_s16(totals[i], vpadalq_s8(vpaddlq_s8(vreinterpretq_s8_s32(words[i].val[0])),
                                              vreinterpretq_s8_s32(words[i].val[1])));
      });
      for (int i = 0; isPair && i < kVectorsPerPanel; ++i)
        vst2q_s32(line + 2 * i * kLanes, words[i]);
      line += (isPair ? 2 : 1) * kPanelColumns;
    }
  }
  for (int i = 0; i < kVectorsPerPanel; ++i)
    vst1q_s32(reinterpret_cast<int32_t*>(panel) + i * kLanes, totals[i]);
}

/// Turns four columns of two rows into two squares of 2 x 2, or back.
HWY_INLINE void exchangeHalves(FloatVec& upper, FloatVec& lower) {
  const FloatVec left = hn::ConcatLowerLower(FloatTag(), lower, upper);
  lower = hn::ConcatUpperUpper(FloatTag(), lower, upper);
  upper = left;
}

struct WordPairs {
  static constexpr int kRows = kTileRows;
  static constexpr int kVectors = kVectorsPerPanel;
  static constexpr bool kHasOffset = true;

  /// An odd last row pairs with itself.
  template <int Rows, int Vectors>
  static HWY_INLINE void multiplyTile(const PanelProduct& product, const std::byte* (&rows)[Rows],
                                      FloatVec (&sums)[Rows][Vectors], uintptr_t& fetch) {
    constexpr int kPairs = (Rows + 1) / 2;
    const auto partnerOf = [](int pair) { return std::min(2 * pair + 1, Rows - 1); };
    FloatVec squares[kPairs][2 * Vectors];
    const auto forEachSquare = [&](auto body) Q8C_VECTOR_LAMBDA {
      unrolled<kPairs>([&](int pair) Q8C_VECTOR_LAMBDA {
        unrolled<Vectors>([&](int i) Q8C_VECTOR_LAMBDA {
          body(pair, i, squares[pair][2 * i], squares[pair][2 * i + 1]);
        });
      });
    };
    forEachSquare([&](int pair, int i, FloatVec& left, FloatVec& right) Q8C_VECTOR_LAMBDA {
      left = sums[2 * pair][i];
      right = sums[partnerOf(pair)][i];
      exchangeHalves(left, right);
    });

    const auto step = [&](auto loadRow, auto loadColumns) Q8C_VECTOR_LAMBDA {
      int8x16_t a[kPairs];
      unrolled<kPairs>([&](int pair) Q8C_VECTOR_LAMBDA {
        a[pair] = vcombine_s8(loadRow(rows[2 * pair]), loadRow(rows[partnerOf(pair)]));
      });
      unrolled<2 * Vectors>([&](int i) Q8C_VECTOR_LAMBDA {
        const int32x4_t b = loadColumns(i);
        unrolled<kPairs>([&](int pair) Q8C_VECTOR_LAMBDA {
          // clang 14 does not capture what only an asm statement names.
          FloatVec& square = squares[pair][i];
          const int8x16_t twoRows = a[pair];
          const int32x4_t twoColumns = b;
          asm volatile(Q8C_LATER_ARM "smmla %0.4s, %1.16b, %2.16b"
                       : "+w"(square.raw)
                       : "w"(twoRows), "w"(twoColumns));
        });
      });
    };
    const Runs& runs = product.runs;
    const int64_t fetchStep = 2 * product.fetchStep;
    const std::byte* line = product.panel;
    for (int64_t left = runs.outerCount * runs.innerCount, start = 0, inner = 0; left > 0; --left) {
      int64_t offset = start + inner * runs.innerBytes;
      for (const int64_t end = offset + (runs.words & -2) * kWordBytes; offset != end;
           offset += 2 * kWordBytes, line += 2 * kPanelLineBytes, fetch += fetchStep) {
        fetchIntoSecondCache(fetch);
        step(
            [&](const std::byte* row) Q8C_VECTOR_LAMBDA {
              return vld1_s8(reinterpret_cast<const int8_t*>(row + offset));
            },
            [&](int i) Q8C_VECTOR_LAMBDA { return loadWords(line, i); });
      }
      if (runs.words % 2 != 0) {
        step(
            [&](const std::byte* row) Q8C_VECTOR_LAMBDA {
              return vreinterpret_s8_f32(vdup_n_f32(loadWord(row + offset)));
            },
            [&](int i) Q8C_VECTOR_LAMBDA {
              return (i % 2 == 0 ? vzip1q_s32(loadWords(line, i / 2), vdupq_n_s32(0))
                                 : vzip2q_s32(loadWords(line, i / 2), vdupq_n_s32(0)));
            });
        line += kPanelLineBytes;
      }
      if (++inner == runs.innerCount) {
        inner = 0;
        start += runs.outerBytes;
      }
    }

    forEachSquare([&](int pair, int i, FloatVec& left, FloatVec& right) Q8C_VECTOR_LAMBDA {
      exchangeHalves(left, right);
      sums[partnerOf(pair)][i] = right;
      sums[2 * pair][i] = left;
    });
  }
};

}  // namespace
}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace q8c::kernels {

const Loops& i8mmLoops() {
  using namespace HWY_NAMESPACE;
  static const Loops kLoops = [] {
    Loops loops = dotprodLoops();
    useForBytes<WordPairs>(loops.products);
    loops.products.byteSpeedup = 8;
    loops.products.arrangeBytes = arrangeBytes;
    return loops;
  }();
  return kLoops;
}

}  // namespace q8c::kernels

#endif
