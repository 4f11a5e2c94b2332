#pragma once

#include "runtime/kernels/loops/tiles-inl.h"

// Products with a BlockMatrix. An instruction set describes its multiplication as a `Dot`:
//   kOffset                   what it needs added to each weight
//   accumulate(w, a, sums)    adds the products of four weights and four activations in each word
//   widen(sums)               gives those as int32
// With kReadsWords it multiplies int16: the even weights, and then the odd ones, each times 256.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

static_assert(BlockMatrix::kPanelRows == kPanelColumns);

/// For an instruction that sums in int32.
template <class Bytes, int Offset>
struct WideDot : Bytes {
  static constexpr int kOffset = Offset;
  static constexpr bool kReadsWords = false;
  static HWY_INLINE IntVec widen(FloatVec sums) { return hn::BitCast(IntTag(), sums); }
};

HWY_INLINE FloatVec loadScales(const std::byte* scales, int64_t column, bool areFloats) {
  if (areFloats) return hn::LoadU(FloatTag(), reinterpret_cast<const float*>(scales) + column);
  const auto halves = hn::LoadU(hn::Rebind<uint16_t, FloatTag>(),
                                reinterpret_cast<const uint16_t*>(scales) + column);
  return hn::BitCast(FloatTag(), hn::ShiftLeft<16>(hn::PromoteTo(IntTag(), halves)));
}

template <class Dot, int Bits, int Rows>
class BlockTile {
 public:
  /// Several products go through their blocks side by side, if there is one row.
  static HWY_INLINE void multiply(std::span<const BlockProduct> products, int64_t firstRow) {
    const BlockProduct first = products[0];
    const BlockRows a = first.a.from(firstRow);
    const size_t count = Rows == 1 ? products.size() : 1;
    float totals[Rows == 1 ? kPanelStreams : 1][Rows][kPanelColumns] = {};
    for (size_t i = 0; i < count; ++i) {
      for (int row = 0; products[i].bias != nullptr && row < Rows; ++row)
        std::copy_n(products[i].bias, products[i].columns, totals[i][row]);
    }
    for (int64_t block = 0; block < a.blocks; ++block) {
      for (size_t i = 0; i < count; ++i) {
        const std::byte* tile = products[i].panel + block * first.tileBytes;
        if (firstRow == 0) fetchLaterTile(tile);
        addBlock(tile, first.hasFloatScales, a, block, totals[i]);
      }
    }
    for (size_t i = 0; i < count; ++i) {
      for (int row = 0; row < Rows; ++row) {
        float* result = products[i].result + (firstRow + row) * first.resultStride;
        forVectors(products[i].columns, [&](int64_t at, int64_t lanes) Q8C_VECTOR_LAMBDA {
          storeSome(hn::LoadU(FloatTag(), totals[i][row] + at), FloatTag(), result + at, lanes);
        });
      }
    }
  }

 private:
  static constexpr int kLines = Bits;

  static HWY_INLINE void fetchLaterTile(const std::byte* tile) {
    constexpr uintptr_t kAhead = 1024;
    for (uintptr_t line = 0; line <= kLines; ++line) {
      __builtin_prefetch(std::bit_cast<const void*>(reinterpret_cast<uintptr_t>(tile) + kAhead +
                                                    line * kPanelLineBytes));
    }
  }

  static HWY_INLINE void addBlock(const std::byte* tile, bool hasFloatScales, const BlockRows& a,
                                  int64_t block, float (&totals)[Rows][kPanelColumns]) {
    const FloatTag tag;
    constexpr int64_t kBlockBytes = kBlockLength * (Dot::kReadsWords ? 2 : 1);
    const void* levels = Dot::kReadsWords ? static_cast<const void*>(a.words) : a.levels;
    FloatVec sums[Rows][kVectorsPerPanel];
    sumBlock(tile, static_cast<const std::byte*>(levels) + block * kBlockBytes,
             a.blocks * kBlockBytes, sums);
    unrolled<kVectorsPerPanel>([&](int j) Q8C_VECTOR_LAMBDA {
      const FloatVec scales =
          loadScales(tile + kLines * kPanelLineBytes, j * kLanes, hasFloatScales);
      unrolled<Rows>([&](int i) Q8C_VECTOR_LAMBDA {
        const int64_t at = i * a.blocks + block;
        const IntVec exact = Dot::widen(sums[i][j]) - splatInt(Dot::kOffset * a.sums[at]);
        float* total = totals[i] + j * kLanes;
        hn::StoreU(
            fused(hn::ConvertTo(tag, exact), scales * splat(a.scales[at]), hn::LoadU(tag, total)),
            tag, total);
      });
    });
  }

  static HWY_INLINE void sumBlock(const std::byte* tile, const std::byte* levels, int64_t stride,
                                  FloatVec (&sums)[Rows][kVectorsPerPanel]) {
    unrolled<Rows>([&](int i) Q8C_VECTOR_LAMBDA {
      unrolled<kVectorsPerPanel>([&](int j)
                                     Q8C_VECTOR_LAMBDA { sums[i][j] = hn::Zero(FloatTag()); });
    });
    const auto addWord = [&](int line, int word, auto decode) Q8C_VECTOR_LAMBDA {
      const auto* words = reinterpret_cast<const int32_t*>(tile + line * kPanelLineBytes);
      FloatVec weights[kVectorsPerPanel];
      unrolled<kVectorsPerPanel>([&](int j) Q8C_VECTOR_LAMBDA {
        weights[j] = hn::BitCast(FloatTag(), decode(hn::LoadU(IntTag(), words + j * kLanes)));
      });
      unrolled<Rows>([&](int i) Q8C_VECTOR_LAMBDA {
        const FloatVec activations = broadcastWord(levels + i * stride + word * kWordBytes);
        unrolled<kVectorsPerPanel>([&](int j) Q8C_VECTOR_LAMBDA {
          sums[i][j] = Dot::accumulate(weights[j], activations, sums[i][j]);
        });
      });
    };
    const IntVec lows = splatInt(0x0F0F0F0F);
    const IntVec signs = splatInt(static_cast<int32_t>(Dot::kOffset * 0x01010101U));
    HWY_UNROLL(8)
    for (int line = 0; line < kLines; ++line) {
      if constexpr (Dot::kReadsWords) {
        const IntVec highs = splatInt(static_cast<int32_t>(0xFF00FF00));
        const hn::Repartition<int16_t, IntTag> halves;
        addWord(line, 2 * line, [&](IntVec x) Q8C_VECTOR_LAMBDA {
          return hn::ShiftLeft<8>(hn::BitCast(halves, x));
        });
        addWord(line, 2 * line + 1, [&](IntVec x) Q8C_VECTOR_LAMBDA { return x & highs; });
      } else if constexpr (Bits == 8) {
        addWord(line, line, [&](IntVec x) Q8C_VECTOR_LAMBDA { return x ^ signs; });
      } else {
        addWord(line, line, [&](IntVec x) Q8C_VECTOR_LAMBDA { return x & lows; });
        addWord(line, line + kLines,
                [&](IntVec x) Q8C_VECTOR_LAMBDA { return hn::ShiftRight<4>(x) & lows; });
      }
    }
  }
};

template <class Dot, int Bits>
void multiplyBlocks(std::span<const BlockProduct> products) {
  // With two vectors to a panel, four rows fill AVX2's registers.
  constexpr int kRows = kVectorsPerPanel == 1 ? 8 : 4;
  const int64_t rows = products[0].rows;
  const int64_t whole = rows / kRows * kRows;
  for (const BlockProduct& product : products) {
    for (int64_t row = 0; row < whole; row += kRows)
      BlockTile<Dot, Bits, kRows>::multiply({&product, 1}, row);
  }
  for (int64_t row = whole; row < rows; ++row) BlockTile<Dot, Bits, 1>::multiply(products, row);
}

/// Of each four levels, the even ones come first.
inline void widenLevels(const BlockRows& row) {
  const int8_t* __restrict levels = row.levels;
  int16_t* __restrict words = row.words;
  for (int64_t i = 0, end = row.blocks * kBlockLength; i < end; i += 4) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): these are numbers.
    for (const int64_t j : {0, 1, 2, 3}) words[i + j] = levels[i + j / 2 + j % 2 * 2];
  }
}

/// `Offset` is 128 if the instruction takes its first operand as unsigned, and otherwise 0.
template <class Bytes, int Offset>
constexpr BlockLoops blockLoopsOf() {
  return {multiplyBlocks<WideDot<Bytes, 8>, 4>, multiplyBlocks<WideDot<Bytes, Offset>, 8>};
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
