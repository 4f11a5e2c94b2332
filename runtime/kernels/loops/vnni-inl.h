#pragma once

#include "runtime/kernels/loops/blocks-inl.h"
#include "runtime/kernels/loops/quads-inl.h"
#include "runtime/kernels/loops/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

/// For a product of just one panel: the fewest rows whose sums hide one another's latency.
template <class Bytes>
struct OnePanel : SingleWords<Bytes, int8_t, kVectorsPerPanel> {
  static constexpr int kRows = kVectorsPerPanel == 1 ? 8 : kTileRows;
  static constexpr bool kUnrolls = kVectorsPerPanel == 1;
};

/// A single row hides that latency with several sums along its depth.
template <class Bytes>
struct OneRow {
  static constexpr bool kHasOffset = true;

  template <int Vectors>
  static HWY_INLINE void multiplyTile(const PanelProduct& product, const std::byte* (&rows)[1],
                                      FloatVec (&sums)[1][Vectors], uintptr_t& /*fetch*/) {
    constexpr int kWords = 4;
    FloatVec parts[kWords][Vectors];
    unrolled<kWords * Vectors>(
        [&](int i) Q8C_VECTOR_LAMBDA { parts[i / Vectors][i % Vectors] = splat(0); });
    const auto add = [&](int64_t word, FloatVec(&to)[Vectors]) Q8C_VECTOR_LAMBDA {
      const FloatVec a = broadcastWord(rows[0] + word * kWordBytes);
      unrolled<Vectors>([&](int i) Q8C_VECTOR_LAMBDA {
        to[i] = Bytes::accumulate(
            a, loadOfLine<OneRow>(product.panel + word * kPanelLineBytes, i, 0), to[i]);
      });
    };
    int64_t word = 0;
    for (; word + kWords <= product.runs.words; word += kWords)
      unrolled<kWords>([&](int i) Q8C_VECTOR_LAMBDA { add(word + i, parts[i]); });
    for (; word < product.runs.words; ++word) add(word, sums[0]);
    unrolled<kWords * Vectors>([&](int i) Q8C_VECTOR_LAMBDA {
      FloatVec& sum = sums[0][i % Vectors];
      sum = hn::BitCast(FloatTag(), hn::BitCast(IntTag(), sum) +
                                        hn::BitCast(IntTag(), parts[i / Vectors][i % Vectors]));
    });
  }
};

template <class Bytes, int Vectors>
constexpr FinishingTiles kVnniFinishing[] = {
    kFinishingTiles<SingleWords<Bytes, int8_t, Vectors>, OneRow<Bytes>, OnePanel<Bytes>>};

/// Adds the integer products of VNNI, at any vector width, in tiles of 6 rows by `Panels` panels.
template <class Bytes, class Int16s, int Panels>
constexpr Loops withVnni(Loops loops) {
  constexpr int kVectors = Panels * kVectorsPerPanel;
  loops.products.panelsAtOnce = Panels;
  loops.products.int16s = multiplyPanels<SingleWords<Int16s, int16_t, kVectors>>;
  loops.products.narrowInt16s = multiplyPanels<Narrow<SingleWords<Int16s, int16_t, kVectors>>>;
  useForBytes<SingleWords<Bytes, int8_t, kVectors>>(loops.products);
  loops.products.finishingTiles = kVnniFinishing<Bytes, kVectors>;
  loops.quads = quadLoopsOf<Bytes>();
  loops.blocks = blockLoopsOf<Bytes, 128>();
  return loops;
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
