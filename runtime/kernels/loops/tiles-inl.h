#pragma once

#include <array>
#include <utility>

#include "runtime/kernels/loops/stores-inl.h"

// The loops around an instruction set's multiplications. It describes each kind by a struct:
//   kRows, kVectors  the largest tile of sums, which must stay in registers
//   kWords           how many words of depth one step takes
//   kUnrolls         whether to take two steps for each turn of the loop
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

/// Where a vector's columns start, in data whose panels are `panelBytes` apart.
constexpr int64_t offsetOfVector(int vector, int64_t panelBytes) {
  return vector / kVectorsPerPanel * panelBytes + vector % kVectorsPerPanel * kLanes * kWordBytes;
}

/// A tile of sums in registers.
template <class Words, int Rows, int Vectors>
class Tile {
 public:
  HWY_INLINE void start(const PanelProduct& product, int64_t firstRow) {
    if constexpr (!Words::kHasOffset)
      return forEachSum([&](int row, int vector)
                            Q8C_VECTOR_LAMBDA { sums_[row][vector] = splat(0); });
    const auto startFrom = [&](auto offsetOf) Q8C_VECTOR_LAMBDA {
      forEachSum([&](int row, int vector) Q8C_VECTOR_LAMBDA {
        const std::byte* line =
            product.panel - kPanelLineBytes + offsetOfVector(vector, product.panelBytes);
        const IntVec totals = hn::Load(IntTag(), reinterpret_cast<const int32_t*>(line));
        sums_[row][vector] = hn::BitCast(FloatTag(), totals * splatInt(-offsetOf(row)));
      });
    };
    if (product.rowOffsets == nullptr)
      return startFrom([&](int /*row*/) { return product.offset; });
    startFrom([&](int row) { return product.rowOffsets[firstRow + row]; });
  }

  HWY_INLINE void accumulate(const PanelProduct& product, int64_t firstRow, uintptr_t& fetch) {
    constexpr int64_t kStepBytes = Words::kWords * kWordBytes;
    constexpr int kSteps = Words::kUnrolls && Rows * Vectors >= 12 ? 2 : 1;
    const Runs& runs = product.runs;
    const int64_t panelBytes = product.panelBytes;
    const int64_t fetchStep = product.fetchStep * kSteps * Words::kWords;
    const std::byte* rows[Rows];
    unrolled<Rows>([&](int row) { rows[row] = product.rows[firstRow + row]; });
    const std::byte* line = product.panel;
    const auto step = [&](int64_t offset) Q8C_VECTOR_LAMBDA {
      FloatVec lines[Words::kWords][Vectors];
      unrolled<Words::kWords>([&](int word) Q8C_VECTOR_LAMBDA {
        unrolled<Vectors>([&](int vector) Q8C_VECTOR_LAMBDA {
          lines[word][vector] =
              hn::Load(FloatTag(),
                       reinterpret_cast<const float*>(line + offsetOfVector(vector, panelBytes)));
        });
        line += kPanelLineBytes;
      });
      unrolled<Rows>([&](int row)
                         Q8C_VECTOR_LAMBDA { Words::step(rows[row] + offset, lines, sums_[row]); });
    };
    int64_t start = 0;
    for (int64_t left = runs.outerCount * runs.innerCount, inner = 0; left > 0; --left) {
      int64_t offset = start + inner * runs.innerBytes;
      const int64_t end = offset + (runs.words & -kSteps) * kWordBytes;
      for (; offset != end; offset += kSteps * kStepBytes) {
        fetchIntoSecondCache(fetch);
        fetch += fetchStep;
        step(offset);
        if constexpr (kSteps == 2) step(offset + kStepBytes);
      }
      if (kSteps == 2 && HWY_UNLIKELY(runs.words % 2 != 0)) step(end);
      if (++inner == runs.innerCount) {
        inner = 0;
        start += runs.outerBytes;
      }
    }
  }

  HWY_INLINE void storeSums(const PanelProduct& product, int64_t firstRow) const {
    const int64_t rowBytes = product.sumRowBytes;
    const int64_t panelBytes = product.sumPanelBytes;
    std::byte* first = product.sums + firstRow * rowBytes;
    forEachSum([&](int row, int vector) Q8C_VECTOR_LAMBDA {
      hn::Store(
          sums_[row][vector], FloatTag(),
          reinterpret_cast<float*>(first + row * rowBytes + offsetOfVector(vector, panelBytes)));
    });
  }

  /// As a FinishLoop would from int32 sums.
  template <class Out>
  HWY_INLINE void finish(const PanelResult& panel, const ResultStore<Out>& store,
                         int64_t firstRow) const {
    // Stores may alias anything, so only copies can stay in registers.
    const float* multipliers = panel.multipliers;
    const float* biases = panel.biases;
    const float* rowScales = panel.rowScales;
    const int64_t stride = panel.resultStride;
    Out* first = static_cast<Out*>(panel.result) + firstRow * stride;
    const auto finishRows = [&](int64_t columns, auto scaled) Q8C_VECTOR_LAMBDA {
      unrolled<Rows>([&](int row) Q8C_VECTOR_LAMBDA {
        FloatVec x[Vectors];
        unrolled<Vectors>([&](int i) Q8C_VECTOR_LAMBDA {
          x[i] = fused(hn::ConvertTo(FloatTag(), hn::BitCast(IntTag(), sums_[row][i])),
                       scaled(hn::LoadU(FloatTag(), multipliers + i * kLanes), row),
                       hn::LoadU(FloatTag(), biases + i * kLanes));
        });
        store(x, first + row * stride, columns);
      });
    };
    if (rowScales == nullptr)
      return finishRows(panel.columns, [](FloatVec x, int /*row*/) Q8C_VECTOR_LAMBDA { return x; });
    finishRows(panel.columns, [&](FloatVec x, int row) Q8C_VECTOR_LAMBDA {
      return withRowScale(x, rowScales[firstRow + row]);
    });
  }

 private:
  template <class Body>
  static HWY_INLINE void forEachSum(Body body) {
    unrolled<Rows>([&](int row) Q8C_VECTOR_LAMBDA {
      unrolled<Vectors>([&](int vector) Q8C_VECTOR_LAMBDA { body(row, vector); });
    });
  }

  FloatVec sums_[Rows][Vectors];
};

/// `Out` is void to store the sums as they are.
template <class Words, class Out, int Rows, int Vectors>
void multiplyTiles(const PanelProduct& product, int64_t firstRow, int64_t endRow,
                   uintptr_t& nextFetch) {
  uintptr_t fetch = nextFetch;
  const auto forEachTile = [&](auto finish) Q8C_VECTOR_LAMBDA {
    for (int64_t row = firstRow; row < endRow; row += Rows) {
      Tile<Words, Rows, Vectors> tile;
      tile.start(product, row);
      tile.accumulate(product, row, fetch);
      finish(tile, row);
    }
  };
  if constexpr (std::is_void_v<Out>) {
    forEachTile([&](const auto& tile, int64_t row)
                    Q8C_VECTOR_LAMBDA { tile.storeSums(product, row); });
  } else {
    ResultStore<Out> store(product.result->range);
    forEachTile([&](const auto& tile, int64_t row) Q8C_VECTOR_LAMBDA {
      // Keeps its constants in memory while the sums need the registers.
      asm volatile("" : : "r"(&store) : "memory");
      tile.finish(*product.result, store, row);
    });
  }
  nextFetch = fetch;
}

using TileLoop = void (*)(const PanelProduct&, int64_t, int64_t, uintptr_t&);

template <class Words, class Out, int... Indices>
constexpr std::array<TileLoop, sizeof...(Indices)> tileLoopsOf(
    std::integer_sequence<int, Indices...> /*all*/) {
  return {multiplyTiles<Words, Out, Indices % Words::kRows + 1, Indices / Words::kRows + 1>...};
}

template <class Words, class Out = void>
void multiplyPanels(const PanelProduct& product) {
  constexpr int64_t kRows = Words::kRows;
  static constexpr auto kLoops =
      tileLoopsOf<Words, Out>(std::make_integer_sequence<int, kRows * Words::kVectors>());
  const int64_t vectors =
      std::min<int64_t>((product.columns + kLanes - 1) / kLanes, Words::kVectors);
  uintptr_t fetch = product.fetch;
  int64_t row = 0;
  const auto multiply = [&](int64_t height, int64_t rows) {
    if (rows > 0) kLoops[(vectors - 1) * kRows + height - 1](product, row, row + rows, fetch);
    row += rows;
  };
  // A flat tile waits for its own sums, so it takes rows from the one before.
  const int64_t rest = product.rowCount % kRows;
  const int64_t shared =
      rest > 0 && 2 * rest < kRows && product.rowCount > kRows ? rest + kRows : rest;
  multiply(kRows, product.rowCount - shared);
  if (shared > kRows) multiply(shared / 2, shared / 2);
  multiply(product.rowCount - row, product.rowCount - row);
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
