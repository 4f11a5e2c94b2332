#pragma once

#include "q8c/runtime/ops/blocks.h"

// What the inner loops of block-wise products and of attention on a cache work on.
namespace q8c::kernels {

/// Rows of activations in whole blocks. Each block has a scale and the sum of its levels.
struct BlockRows {
  int8_t* levels;
  float* scales;
  int32_t* sums;
  int64_t blocks;
  /// The levels as BlockLoops::widen leaves them, for the products that need that.
  int16_t* words;

  [[nodiscard]] BlockRows from(int64_t row) const {
    return {levels + row * blocks * kBlockLength, scales + row * blocks, sums + row * blocks,
            blocks, words + row * blocks * kBlockLength};
  }
};

/// Some rows times one panel of a BlockMatrix.
struct BlockProduct {
  BlockRows a;
  int64_t rows;
  const std::byte* panel;
  int64_t tileBytes;
  bool hasFloatScales;
  /// May be null.
  const float* bias;
  /// How many of the panel's results there are.
  int64_t columns;
  float* result;
  int64_t resultStride;
};

/// One core reads memory half again as fast from several places at once as from one.
constexpr int64_t kPanelStreams = 4;

/// Takes up to kPanelStreams products of the same rows.
using BlockLoop = void (*)(std::span<const BlockProduct> products);
struct BlockLoops {
  BlockLoop nibbles = nullptr;
  BlockLoop bytes = nullptr;
  /// Set if `bytes` reads the words of a row, and not its levels.
  void (*widen)(const BlockRows& row) = nullptr;
};

/// Consecutive keys or values of one head.
struct CacheRows {
  const std::byte* first;
  int64_t count;
  int64_t width;
  /// As PackRowsOp does. Otherwise they are floats.
  bool isPacked;
  /// For keys: what to add to an address to fetch values, while the keys are scored.
  uintptr_t distanceToValues = 0;

  [[nodiscard]] int64_t rowBytes() const { return isPacked ? width + 4 : width * 4; }
};

/// So many queries share each load of a key or a value.
constexpr int64_t kQueriesAtOnce = 3;

/// A row of scores or of weights for each query, `stride` floats apart, which is a multiple of 4.
struct QueryRows {
  float* first;
  int64_t count;
  int64_t stride;
};

}  // namespace q8c::kernels
