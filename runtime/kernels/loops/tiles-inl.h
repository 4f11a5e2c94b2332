#pragma once

#include <array>
#include <bit>
#include <utility>

#include "runtime/kernels/loops/vectors-inl.h"

// The loops around an instruction set's multiplications. It describes each kind by a struct:
//   kRows, kVectors  the largest tile of sums, which must stay in registers
//   kWords           how many words of depth one step takes
//   kHasOffset       whether the rows are unsigned bytes
//   step(a, b, sums) adds the products of a row's words at `a` and the lines b[word][vector]
// Words of every kind travel as float vectors, which load and store any bits.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

constexpr int kVectorsPerPanel = kPanelColumns / kLanes;

HWY_INLINE FloatVec broadcastWord(const std::byte* word) {
  float bits;
  std::memcpy(&bits, word, sizeof(bits));
  return splat(bits);
}

HWY_INLINE void fetchIntoSecondCache(uintptr_t address) {
  __builtin_prefetch(std::bit_cast<const void*>(address), 0, 2);
}

/// Where a vector's columns start, in data whose panels are `panelBytes` apart.
constexpr int64_t offsetOfVector(int vector, int64_t panelBytes) {
  return vector / kVectorsPerPanel * panelBytes + vector % kVectorsPerPanel * kLanes * kWordBytes;
}

template <int Rows, int Vectors>
HWY_INLINE void startFromOffsets(const PanelProduct& product, int64_t firstRow,
                                 FloatVec (&sums)[Rows][Vectors]) {
  HWY_UNROLL(4)
  for (int vector = 0; vector < Vectors; ++vector) {
    const std::byte* line =
        product.panel - kPanelLineBytes + offsetOfVector(vector, product.panelBytes);
    const IntVec totals = hn::Load(IntTag(), reinterpret_cast<const int32_t*>(line));
    const IntVec common = totals * splatInt(-product.offset);
    HWY_UNROLL(6)
    for (int row = 0; row < Rows; ++row) {
      sums[row][vector] = hn::BitCast(
          FloatTag(),
          product.rowOffsets ? totals * splatInt(-product.rowOffsets[firstRow + row]) : common);
    }
  }
}

template <class Words, int Rows, int Vectors>
void multiplyTile(const PanelProduct& product, int64_t firstRow) {
  const std::byte* rows[Rows];
  FloatVec sums[Rows][Vectors];
  HWY_UNROLL(6)
  for (int row = 0; row < Rows; ++row) {
    rows[row] = product.rows[firstRow + row];
    HWY_UNROLL(4)
    for (int vector = 0; vector < Vectors; ++vector) sums[row][vector] = splat(0);
  }
  if constexpr (Words::kHasOffset) startFromOffsets(product, firstRow, sums);

  const Runs& runs = product.runs;
  const int64_t panelBytes = product.panelBytes;
  const std::byte* line = product.panel;
  const int64_t fetchStep = product.fetchStep;
  uintptr_t fetch = product.fetch + firstRow / Words::kRows * runs.totalWords() * fetchStep;
  for (int64_t outer = 0; outer < runs.outerCount; ++outer) {
    for (int64_t inner = 0; inner < runs.innerCount; ++inner) {
      int64_t offset = outer * runs.outerBytes + inner * runs.innerBytes;
      const int64_t end = offset + runs.words * kWordBytes;
      for (; offset != end; offset += Words::kWords * kWordBytes) {
        FloatVec lines[Words::kWords][Vectors];
        HWY_UNROLL(2)
        for (int word = 0; word < Words::kWords; ++word, line += kPanelLineBytes) {
          fetchIntoSecondCache(fetch);
          fetch += fetchStep;
          HWY_UNROLL(4)
          for (int vector = 0; vector < Vectors; ++vector) {
            lines[word][vector] =
                hn::Load(FloatTag(),
                         reinterpret_cast<const float*>(line + offsetOfVector(vector, panelBytes)));
          }
        }
        HWY_UNROLL(6)
        for (int row = 0; row < Rows; ++row) Words::step(rows[row] + offset, lines, sums[row]);
      }
    }
  }

  const int64_t rowBytes = product.sumRowBytes;
  const int64_t sumPanelBytes = product.sumPanelBytes;
  std::byte* result = product.sums + firstRow * rowBytes;
  HWY_UNROLL(6)
  for (int row = 0; row < Rows; ++row) {
    HWY_UNROLL(4)
    for (int vector = 0; vector < Vectors; ++vector) {
      hn::Store(sums[row][vector], FloatTag(),
                reinterpret_cast<float*>(result + row * rowBytes +
                                         offsetOfVector(vector, sumPanelBytes)));
    }
  }
}

using Tile = void (*)(const PanelProduct&, int64_t);

template <class Words, int... Indices>
constexpr std::array<Tile, sizeof...(Indices)> tilesOf(
    std::integer_sequence<int, Indices...> /*all*/) {
  return {multiplyTile<Words, Indices % Words::kRows + 1, Indices / Words::kRows + 1>...};
}

template <class Words>
void multiplyPanels(const PanelProduct& product) {
  static constexpr auto kTiles =
      tilesOf<Words>(std::make_integer_sequence<int, Words::kRows * Words::kVectors>());
  const int64_t vectors =
      std::min<int64_t>((product.columns + kLanes - 1) / kLanes, Words::kVectors);
  const Tile* tiles = &kTiles[(vectors - 1) * Words::kRows];
  for (int64_t row = 0; row < product.rowCount; row += Words::kRows) {
    tiles[std::min<int64_t>(Words::kRows, product.rowCount - row) - 1](product, row);
  }
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
