#pragma once

#include "runtime/kernels/loops/vectors-inl.h"

// The bulk of packing: whole words of whole panels.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

inline void transposeWords(const std::byte* rows, int64_t strideBytes, int64_t words,
                           std::byte* lines) {
  int64_t word = 0;
#if HWY_TARGET != HWY_SCALAR
  // Each 16 bytes of the vectors hold a square of 4 x 4 words.
  const hn::CappedTag<uint8_t, 32> bytes;
  const hn::Repartition<uint32_t, decltype(bytes)> singles;
  const hn::Repartition<uint64_t, decltype(bytes)> doubles;
  constexpr auto kRows = static_cast<int64_t>(hn::MaxLanes(singles));
  const auto load = [&](int64_t row) Q8C_VECTOR_LAMBDA {
    const auto* from =
        reinterpret_cast<const uint8_t*>(rows + row * strideBytes + word * kWordBytes);
#if HWY_ARCH_X86
    const hn::Full128<uint8_t> half;
    return hn::BitCast(singles, hn::Combine(bytes, hn::LoadU(half, from + 4 * strideBytes),
                                            hn::LoadU(half, from)));
#else
    return hn::BitCast(singles, hn::LoadU(bytes, from));
#endif
  };
  for (; word + 4 <= words; word += 4) {
    for (int64_t row = 0; row < kPanelColumns; row += kRows) {
      const auto store = [&](int64_t line, auto value) Q8C_VECTOR_LAMBDA {
        hn::Store(
            hn::BitCast(bytes, value), bytes,
            reinterpret_cast<uint8_t*>(lines + (word + line) * kPanelLineBytes + row * kWordBytes));
      };
      const auto a = load(row);
      const auto b = load(row + 1);
      const auto c = load(row + 2);
      const auto d = load(row + 3);
      const auto lowAbove = hn::BitCast(doubles, hn::InterleaveLower(singles, a, b));
      const auto lowBelow = hn::BitCast(doubles, hn::InterleaveLower(singles, c, d));
      const auto highAbove = hn::BitCast(doubles, hn::InterleaveUpper(singles, a, b));
      const auto highBelow = hn::BitCast(doubles, hn::InterleaveUpper(singles, c, d));
      store(0, hn::InterleaveLower(doubles, lowAbove, lowBelow));
      store(1, hn::InterleaveUpper(doubles, lowAbove, lowBelow));
      store(2, hn::InterleaveLower(doubles, highAbove, highBelow));
      store(3, hn::InterleaveUpper(doubles, highAbove, highBelow));
    }
  }
#endif
  for (; word < words; ++word) {
    for (int64_t row = 0; row < kPanelColumns; ++row) {
      std::memcpy(lines + word * kPanelLineBytes + row * kWordBytes,
                  rows + row * strideBytes + word * kWordBytes, kWordBytes);
    }
  }
}

/// One line, from kPanelColumns bytes of each of its rows.
template <class Level>
HWY_INLINE void packLine(const int8_t* from, int64_t stride, int32_t zeroPoint, Level* line) {
#if HWY_TARGET == HWY_SCALAR
  constexpr int64_t kRows = kWordBytes / sizeof(Level);
  for (int64_t i = 0; i < kRows * kPanelColumns; ++i)
    line[i] = static_cast<Level>(from[i % kRows * stride + i / kRows] - zeroPoint);
#else
  const hn::Full128<int8_t> bytes;
  const hn::Full128<int16_t> pairs;
  const auto interleaved = [&](int64_t row) Q8C_VECTOR_LAMBDA {
    const auto a = hn::LoadU(bytes, from + row * stride);
    const auto b = hn::LoadU(bytes, from + (row + 1) * stride);
    return std::array{hn::InterleaveLower(bytes, a, b), hn::InterleaveUpper(bytes, a, b)};
  };
  const auto above = interleaved(0);
  if constexpr (sizeof(Level) == 1) {
    const auto below = interleaved(2);
    unrolled<2>([&](int64_t half) Q8C_VECTOR_LAMBDA {
      const auto a = hn::BitCast(pairs, above[half]);
      const auto b = hn::BitCast(pairs, below[half]);
      hn::Store(hn::BitCast(bytes, hn::InterleaveLower(pairs, a, b)), bytes, line + 32 * half);
      hn::Store(hn::BitCast(bytes, hn::InterleaveUpper(pairs, a, b)), bytes, line + 32 * half + 16);
    });
  } else {
    const hn::CappedTag<int16_t, 16> wide;
    const auto zero = hn::Set(wide, static_cast<int16_t>(zeroPoint));
    unrolled<2>([&](int64_t half) Q8C_VECTOR_LAMBDA {
#if HWY_ARCH_X86
      hn::Store(hn::PromoteTo(wide, above[half]) - zero, wide, line + 16 * half);
#else
      const hn::Full64<int8_t> part;
      hn::Store(hn::PromoteTo(wide, hn::LowerHalf(part, above[half])) - zero, wide,
                line + 16 * half);
      hn::Store(hn::PromoteTo(wide, hn::UpperHalf(part, above[half])) - zero, wide,
                line + 16 * half + 8);
#endif
    });
  }
#endif
}

#if HWY_TARGET == HWY_AVX3
/// The same for the bytes of four panels.
HWY_INLINE void packFourLines(const int8_t* from, int64_t stride, std::byte* line,
                              int64_t panelBytes) {
  __m512i rows[4];
  unrolled<4>([&](int row) Q8C_VECTOR_LAMBDA {
    rows[row] = transposeWithin(_mm512_loadu_si512(from + row * stride));
  });
  unrolled<2>([&](int64_t half) Q8C_VECTOR_LAMBDA {
    const auto pairs = [&](int row) Q8C_VECTOR_LAMBDA {
      return half == 0 ? _mm512_unpacklo_epi8(rows[row], rows[row + 1])
                       : _mm512_unpackhi_epi8(rows[row], rows[row + 1]);
    };
    _mm512_store_si512(line + 2 * half * panelBytes, _mm512_unpacklo_epi16(pairs(0), pairs(2)));
    _mm512_store_si512(line + (2 * half + 1) * panelBytes,
                       _mm512_unpackhi_epi16(pairs(0), pairs(2)));
  });
}
#endif

template <class Level>
void packRows(const RowsToPack& given) {
  // Rows lie pages apart, where the processor does not fetch ahead by itself.
  constexpr int64_t kRowsAhead = 16;
  constexpr int64_t kRows = kWordBytes / sizeof(Level);
  const RowsToPack rows = given;
  for (int64_t word = 0; word < rows.words; ++word) {
    const int8_t* from = rows.first + word * kRows * rows.stride;
    for (int64_t row = kRowsAhead; row < kRowsAhead + kRows; ++row) {
      const uintptr_t start = reinterpret_cast<uintptr_t>(from) + row * rows.stride;
      const uintptr_t end = start + rows.panels * kPanelColumns;
      for (uintptr_t at = start - start % kPanelLineBytes; at < end; at += kPanelLineBytes)
        fetchIntoSecondCache(at);
    }
    std::byte* lines = rows.lines + word * kPanelLineBytes;
    int64_t panel = 0;
#if HWY_TARGET == HWY_AVX3
    for (; sizeof(Level) == 1 && panel + 4 <= rows.panels; panel += 4) {
      packFourLines(from + panel * kPanelColumns, rows.stride, lines + panel * rows.panelBytes,
                    rows.panelBytes);
    }
#endif
    for (; panel < rows.panels; ++panel) {
      packLine(from + panel * kPanelColumns, rows.stride, rows.zeroPoint,
               reinterpret_cast<Level*>(lines + panel * rows.panelBytes));
    }
  }
}

inline PackRowsLoop findPackRows(DType levels) {
  return levels == DType::Int16 ? packRows<int16_t> : packRows<int8_t>;
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
