#pragma once

#include <array>
#include <utility>

#include "runtime/kernels/loops/stores-inl.h"

// The loops around an instruction set's multiplications. It describes each kind by a struct:
//   kRows, kVectors  the largest tile of sums, which must stay in registers
//   kWords           how many words of depth one step takes
//   kUnrolls         whether to take two steps for each turn of the loop
//   kHasOffset       whether the rows are bytes
//   step(a, b, sums) adds the products of a row's words at `a` and the lines b[word][vector]
// In place of step, stepFromMemory(a, line, sums) may load the lines itself, or
// multiplyTile(product, rows, sums, fetch) may take a tile through its depth.
// Words of every kind travel as float vectors, which load and store any bits.
HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {

constexpr int kVectorsPerPanel = kPanelColumns / kLanes;

HWY_INLINE float loadWord(const std::byte* word) {
  float bits;
  std::memcpy(&bits, word, sizeof(bits));
  return bits;
}

HWY_INLINE FloatVec broadcastWord(const std::byte* word) { return splat(loadWord(word)); }

/// The usual description, where Kind::accumulate(a, b, sum) multiplies words of type `T`. Its `a`
/// is a word in every lane; on Arm, whose instructions can pick a lane, it is the word alone.
template <class Kind, class T, int Vectors>
struct SingleWords {
  static constexpr int kRows = kTileRows;
  static constexpr int kVectors = Vectors;
  static constexpr int kWords = 1;
  static constexpr bool kUnrolls = sizeof(T) < kWordBytes && Vectors > 2;
  static constexpr bool kHasOffset = sizeof(T) == 1;

  template <int N>
  static HWY_INLINE void step(const std::byte* row, const FloatVec (&lines)[1][N],
                              FloatVec (&sums)[N]) {
#if HWY_ARCH_X86
    const FloatVec a = broadcastWord(row);
#else
    const float a = loadWord(row);
#endif
    unrolled<N>([&](int i)
                    Q8C_VECTOR_LAMBDA { sums[i] = Kind::accumulate(a, lines[0][i], sums[i]); });
  }
};

/// Where a vector's columns start, in data whose panels are `panelBytes` apart.
constexpr int64_t offsetOfVector(int vector, int64_t panelBytes) {
  return vector / kVectorsPerPanel * panelBytes + vector % kVectorsPerPanel * kLanes * kWordBytes;
}

/// Words of int16 whose panels hold them as bytes.
template <class Words>
struct Narrow : Words {
  static constexpr bool kIsNarrow = true;
};

template <class Words>
constexpr bool kReadsNarrow = requires {
  Words::kIsNarrow;
};

template <class Words>
HWY_INLINE FloatVec loadOfLine(const std::byte* line, int vector, int64_t panelBytes) {
  if constexpr (kReadsNarrow<Words>) {
    const hn::Repartition<int16_t, FloatTag> wide;
    const hn::Rebind<int8_t, decltype(wide)> narrow;
    const auto* bytes =
        reinterpret_cast<const int8_t*>(line + offsetOfVector(vector, 2 * panelBytes) / 2);
    return hn::BitCast(FloatTag(), hn::PromoteTo(wide, hn::Load(narrow, bytes)));
  } else {
    return hn::Load(FloatTag(),
                    reinterpret_cast<const float*>(line + offsetOfVector(vector, panelBytes)));
  }
}

/// A tile of sums in registers.
template <class Words, int Rows, int Vectors>
class Tile {
 public:
  HWY_INLINE Tile(const PanelProduct& product, int64_t firstRow) {
    if constexpr (!Words::kHasOffset) {
      forEachSum([&](int row, int vector) Q8C_VECTOR_LAMBDA { sums_[row][vector] = splat(0); });
      return;
    }
    const auto startFrom = [&](auto offsetOf) Q8C_VECTOR_LAMBDA {
      forEachSum([&](int row, int vector) Q8C_VECTOR_LAMBDA {
        const std::byte* line =
            product.panel - kPanelLineBytes + offsetOfVector(vector, product.panelBytes);
        const IntVec totals = hn::Load(IntTag(), reinterpret_cast<const int32_t*>(line));
        sums_[row][vector] = hn::BitCast(FloatTag(), totals * splatInt(-offsetOf(row)));
      });
    };
    if (product.rowOffsets == nullptr) {
      startFrom([&](int /*row*/) { return product.offset; });
    } else {
      startFrom([&](int row) { return product.rowOffsets[firstRow + row]; });
    }
  }

  HWY_INLINE void accumulate(const PanelProduct& product, int64_t firstRow, uintptr_t& fetch) {
    const std::byte* rows[Rows];
    unrolled<Rows>([&](int row) { rows[row] = product.rows[firstRow + row]; });
    if constexpr (requires { Words::multiplyTile(product, rows, sums_, fetch); }) {
      Words::multiplyTile(product, rows, sums_, fetch);
    } else {
      takeSteps(product, rows, fetch);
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

  /// The same for a whole panel.
  template <class Out, bool HasRowScales>
  HWY_INLINE void finishWhole(const PanelResult& panel, const ResultStore<Out>& store,
                              int64_t firstRow) const {
    const float* multipliers = panel.multipliers;
    const float* biases = panel.biases;
    const float* rowScales = panel.rowScales;
    const int64_t stride = panel.resultStride;
    Out* first = static_cast<Out*>(panel.result) + firstRow * stride;
    constexpr int kRowsAtOnce = std::is_integral_v<Out> ? kGroupVectors / Vectors : 1;
    unrolled<Rows / kRowsAtOnce>([&](int group) Q8C_VECTOR_LAMBDA {
      FloatVec x[kRowsAtOnce * Vectors];
      unrolled<kRowsAtOnce * Vectors>([&](int i) Q8C_VECTOR_LAMBDA {
        const int row = group * kRowsAtOnce + i / Vectors;
        FloatVec factors = hn::LoadU(FloatTag(), multipliers + i % Vectors * kLanes);
        if constexpr (HasRowScales) factors = withRowScale(factors, rowScales[firstRow + row]);
        x[i] = fused(hn::ConvertTo(FloatTag(), hn::BitCast(IntTag(), sums_[row][i % Vectors])),
                     factors, hn::LoadU(FloatTag(), biases + i % Vectors * kLanes));
      });
      if constexpr (std::is_integral_v<Out>) {
        store.storePanelRows(x, first + stride * group * kRowsAtOnce, stride);
      } else {
        store(x, first + group * stride, kPanelColumns);
      }
    });
  }

  HWY_INLINE void storeResults(const PanelResult& panel, int64_t firstRow) const {
    const int64_t stride = panel.resultStride;
    const int64_t lastLanes = panel.columns - (Vectors - 1) * kLanes;
    int32_t* first = static_cast<int32_t*>(panel.result) + firstRow * stride;
    forEachSum([&](int row, int vector) Q8C_VECTOR_LAMBDA {
      storeSome(hn::BitCast(IntTag(), sums_[row][vector]), IntTag(),
                first + row * stride + vector * kLanes, vector + 1 < Vectors ? kLanes : lastLanes);
    });
  }

 private:
  HWY_INLINE void takeSteps(const PanelProduct& product, const std::byte* (&rows)[Rows],
                            uintptr_t& fetch) {
    constexpr int64_t kStepBytes = Words::kWords * kWordBytes;
    constexpr int kSteps = Words::kUnrolls && Rows * Vectors >= 8 ? 2 : 1;
    const Runs& runs = product.runs;
    const int64_t panelBytes = product.panelBytes;
    const int64_t fetchStep = product.fetchStep * kSteps * Words::kWords;
    const std::byte* line = product.panel;
    const auto step = [&](int64_t offset) Q8C_VECTOR_LAMBDA {
      if constexpr (requires { Words::stepFromMemory(line, line, sums_[0]); }) {
        unrolled<Rows>([&](int row) Q8C_VECTOR_LAMBDA {
          Words::stepFromMemory(rows[row] + offset, line, sums_[row]);
        });
        line += Words::kWords * kPanelLineBytes;
      } else {
        FloatVec lines[Words::kWords][Vectors];
        unrolled<Words::kWords>([&](int word) Q8C_VECTOR_LAMBDA {
          unrolled<Vectors>([&](int vector) Q8C_VECTOR_LAMBDA {
            lines[word][vector] = loadOfLine<Words>(line, vector, panelBytes);
          });
          line += kPanelLineBytes / (kReadsNarrow<Words> ? 2 : 1);
        });
        unrolled<Rows>(
            [&](int row) Q8C_VECTOR_LAMBDA { Words::step(rows[row] + offset, lines, sums_[row]); });
      }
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
      Tile<Words, Rows, Vectors> tile(product, row);
      tile.accumulate(product, row, fetch);
      finish(tile, row);
    }
  };
  if constexpr (std::is_void_v<Out>) {
    forEachTile([&](const auto& tile, int64_t row)
                    Q8C_VECTOR_LAMBDA { tile.storeSums(product, row); });
  } else if constexpr (std::is_same_v<Out, int32_t>) {
    forEachTile([&](const auto& tile, int64_t row)
                    Q8C_VECTOR_LAMBDA { tile.storeResults(*product.result, row); });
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

template <class Words, class Out>
void multiplyWholeTiles(const PanelProduct& given) {
  // Stores of int8 may alias anything, so only copies can stay in registers.
  const PanelProduct product = given;
  const PanelResult result = *given.result;
  uintptr_t fetch = product.fetch;
  ResultStore<Out> store(result.range);
  for (int64_t row = 0; row < product.rowCount; row += Words::kRows) {
    Tile<Words, Words::kRows, kVectorsPerPanel> tile(product, row);
    tile.accumulate(product, row, fetch);
    // Keeps its constants in memory while the sums need the registers.
    asm volatile("" : : "r"(&store) : "memory");
    if (result.rowScales == nullptr) {
      tile.template finishWhole<Out, false>(result, store, row);
    } else {
      tile.template finishWhole<Out, true>(result, store, row);
    }
  }
}

/// A single row waits for its weights, and two panels at once arrive more slowly than in turn.
template <class Words>
void multiplyRow(const PanelProduct& given) {
  PanelProduct product = given;
  PanelResult result = *given.result;
  const ResultStore<float> store(result.range);
  for (int64_t column = 0; column < given.columns; column += kPanelColumns) {
    uintptr_t fetch = reinterpret_cast<uintptr_t>(product.panel) + product.panelBytes;
    Tile<Words, 1, kVectorsPerPanel> tile(product, 0);
    tile.accumulate(product, 0, fetch);
    if (result.rowScales == nullptr) {
      tile.template finishWhole<float, false>(result, store, 0);
    } else {
      tile.template finishWhole<float, true>(result, store, 0);
    }
    product.panel += product.panelBytes;
    result.multipliers += kPanelColumns;
    result.biases += kPanelColumns;
    result.result = static_cast<float*>(result.result) + kPanelColumns;
  }
}

template <class Words, class RowWords = Words, class PanelWords = Words>
constexpr FinishingTiles kFinishingTiles{
    multiplyPanels<Words>, multiplyWholeTiles<PanelWords, int8_t>,
    multiplyWholeTiles<PanelWords, float>, PanelWords::kRows, multiplyRow<RowWords>};

/// Gives `products` all the loops that multiply any bytes.
template <class Words>
constexpr void useForBytes(Products& products) {
  products.bytes = multiplyPanels<Words>;
  products.bytesToInt8 = multiplyPanels<Words, int8_t>;
  products.bytesToFloats = multiplyPanels<Words, float>;
  products.bytesToInt32 = multiplyPanels<Words, int32_t>;
  products.bytesInLanesOf2 = products.bytesInLanesOf4 = products.bytesInLanesOf8 = nullptr;
}

}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
