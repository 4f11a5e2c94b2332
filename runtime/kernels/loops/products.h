#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "q8c/runtime/ops/elementwise.h"

// The interface between the drivers of products and an instruction set's microkernels.
namespace q8c::kernels {

/// Products work on this many output channels at once. It is a multiple of every vector's lanes.
constexpr int64_t kPanelColumns = 16;
/// Products advance by words: a float, two int16 or four bytes. Their sums have the same width.
constexpr int64_t kWordBytes = 4;
/// A panel holds one such line for each word of depth.
constexpr int64_t kPanelLineBytes = kPanelColumns * kWordBytes;

/// The most rows that a product multiplies at once.
constexpr int64_t kTileRows = 6;

constexpr int64_t kMaxPanelsAtOnce = 4;

/// The last steps of a result. An int8 one is rounded half to even and offset after the clamp.
struct ResultRange {
  float min = -kInfinity;
  float max = kInfinity;
  int32_t zeroPoint = 0;
};

/// Where a row's depth lies: a grid of contiguous runs, such as the rows of a convolution's window.
struct Runs {
  int64_t words = 0;
  int64_t outerCount = 1;
  int64_t outerBytes = 0;
  int64_t innerCount = 1;
  int64_t innerBytes = 0;

  [[nodiscard]] int64_t startOf(int64_t run) const {
    return run / innerCount * outerBytes + run % innerCount * innerBytes;
  }
  [[nodiscard]] int64_t totalWords() const { return outerCount * innerCount * words; }
};

/// result[row][column] = range(sums[row][column] * multipliers[column] + biases[column]). An int32
/// result is the sum itself.
struct PanelResult {
  /// Panels of dense rows of kPanelColumns.
  const void* sums;
  int64_t sumPanelBytes;
  int64_t rows;
  int64_t columns;
  /// Both are readable to the end of the last panel.
  const float* multipliers;
  const float* biases;
  /// Null, or for each row a further factor of its multipliers.
  const float* rowScales;
  ResultRange range;
  void* result;
  int64_t resultStride;
};
using FinishLoop = void (*)(const PanelResult& panel);

/// sums[panel][row][column] = (rows[row] - offset) . panel[column]. Integer sums wrap.
struct PanelProduct {
  const std::byte* const* rows;
  int64_t rowCount;
  Runs runs;
  const std::byte* panel;
  /// The columns that matter, in up to Products::panelsAtOnce panels. The sums of the others may
  /// be left as they were.
  int64_t columns;
  std::byte* sums;
  int64_t sumRowBytes;
  /// From one panel to the next, and from its sums to theirs.
  int64_t panelBytes = 0;
  int64_t sumPanelBytes = 0;
  /// Only bytes have an offset: this one, or one for each row. Their panels come after a line that
  /// holds the sum of each column.
  int32_t offset = 0;
  const int32_t* rowOffsets = nullptr;
  /// The weights that come next are fetched meanwhile, from this address on and by this many bytes
  /// for each word of each tile. It is never read, so it may be any address.
  uintptr_t fetch = 0;
  int64_t fetchStep = 0;
  /// For the loops that finish their sums in registers, and take no `sums`.
  const PanelResult* result = nullptr;
};

/// The step at which the tiles of `rows` rows, between them, fetch as many panels as they read. A
/// tile may fetch just once in two words.
constexpr int64_t fetchStepFor(int64_t panels, int64_t rows) {
  const int64_t tiles = (rows + kTileRows - 1) / kTileRows;
  return std::min((panels * kPanelLineBytes + tiles - 1) / tiles, kPanelLineBytes / 2);
}

using MultiplyLoop = void (*)(const PanelProduct& product);

/// The same product as `loop`, on whole tiles of whole panels, which it finishes in its registers.
/// Its stores thus wait for the cache while it multiplies.
struct FinishingTiles {
  MultiplyLoop loop = nullptr;
  MultiplyLoop toInt8 = nullptr;
  MultiplyLoop toFloats = nullptr;
  int64_t rows = 1;
  /// For one row of one run, and any number of whole panels.
  MultiplyLoop rowToFloats = nullptr;
};

/// The products that an instruction set writes for itself. Those of bytes take rows that have
/// gained kByteOffset and signed panels, and may be null.
struct Products {
  int64_t panelsAtOnce = 1;
  MultiplyLoop floats = nullptr;
  MultiplyLoop int16s = nullptr;
  /// The same for panels that hold each int16 as a byte. It may be null.
  MultiplyLoop narrowInt16s = nullptr;
  MultiplyLoop bytes = nullptr;
  MultiplyLoop bytesToInt8 = nullptr;
  MultiplyLoop bytesToFloats = nullptr;
  MultiplyLoop bytesToInt32 = nullptr;
  /// About how many times as fast `bytes` is as `int16s`.
  int64_t byteSpeedup = 2;
  /// Set if panels for `bytes` have an order of their own. It also writes the line of sums, with
  /// which `panel` starts.
  void (*arrangeBytes)(std::byte* panel, int64_t runs, int64_t runWords) = nullptr;
  /// Exact if each lane's positive weights sum to at most 128, and its negative ones to at least
  /// -128. A lane is the same half of each of 1, 2 or 4 words, and runs have whole lanes.
  MultiplyLoop bytesInLanesOf2 = nullptr;
  MultiplyLoop bytesInLanesOf4 = nullptr;
  MultiplyLoop bytesInLanesOf8 = nullptr;
  std::span<const FinishingTiles> finishingTiles{};

  [[nodiscard]] MultiplyLoop bytesInLanesOf(int weights) const {
    return weights == 8 ? bytesInLanesOf8 : weights == 4 ? bytesInLanesOf4 : bytesInLanesOf2;
  }
  [[nodiscard]] MultiplyLoop bytesTo(DType result) const {
    return result == DType::Int32 ? bytesToInt32 : isFloat(result) ? bytesToFloats : bytesToInt8;
  }
};

/// What rows of bytes gain: x86 multiplies unsigned bytes by signed ones, and Arm two signed ones.
#if defined(__x86_64__)
constexpr int32_t kByteOffset = 128;
#else
constexpr int32_t kByteOffset = 0;
#endif
constexpr auto kByteFlip = static_cast<int8_t>(kByteOffset);

}  // namespace q8c::kernels
