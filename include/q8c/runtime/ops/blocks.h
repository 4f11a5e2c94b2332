#pragma once

#include "q8c/runtime/ops/quantization.h"
#include "q8c/runtime/tensor.h"

#pragma GCC visibility push(default)

// Weights with a scale for each block of a row, as language models need them.
namespace q8c {

using BlockValues = std::array<float, kBlockLength>;

/// Multiplies by Hadamard's matrix of ±1, which spreads an outlier over the whole block. Twice
/// gives 32 times the block, so products of two mixed blocks need no mixing back.
[[gnu::always_inline]] inline BlockValues mixBlock(BlockValues x) {
  constexpr size_t kHalf = kBlockLength / 2;
#pragma GCC unroll 5
  for (size_t span = 1; span < kBlockLength; span *= 2) {
    const BlockValues before = x;
#pragma GCC unroll 1
    for (size_t i = 0; i < kHalf; ++i) {
      x[2 * i] = before[i] + before[i + kHalf];
      x[2 * i + 1] = before[i] - before[i + kHalf];
    }
  }
  return x;
}

/// Describes a uint8 tensor that holds a matrix of symmetric levels with their scales. Kernels of
/// every instruction set read it as it lies, so a program holds it once.
///
/// It is [panels, blocks, tile]: a tile has one block of 16 rows. The tile's levels lie in lines of
/// 64 bytes, each with four neighbouring levels of every row, and its 16 scales follow them. With 4
/// bits, a byte has a level plus 8 in its low half, and the one 16 places on in its high half.
struct BlockMatrix {
  static constexpr int64_t kPanelRows = 16;

  int64_t rows = 1;
  int64_t depth = 1;
  /// 4 or 8.
  int64_t bits = 8;
  /// Otherwise they are bfloat16.
  bool hasFloatScales = false;
  /// The weights are what mixBlock() makes of the levels. The depth is then in whole blocks.
  bool isMixed = false;
  Q8C_FIELDS(rows, depth, bits, hasFloatScales, isMixed)
  bool operator==(const BlockMatrix& other) const = default;

  [[nodiscard]] int64_t panels() const { return (rows + kPanelRows - 1) / kPanelRows; }
  [[nodiscard]] int64_t blocks() const { return (depth + kBlockLength - 1) / kBlockLength; }
  [[nodiscard]] int64_t levelBytes() const { return kPanelRows * kBlockLength * bits / 8; }
  [[nodiscard]] int64_t tileBytes() const {
    return levelBytes() + kPanelRows * (hasFloatScales ? 4 : 2);
  }
  [[nodiscard]] Dims dims() const { return {panels(), blocks(), tileBytes()}; }
  [[nodiscard]] Status check(const TensorType& stored) const;

  /// One block of one row. Levels beyond the depth are 0.
  struct Block {
    std::array<int8_t, kBlockLength> levels{};
    float scale = 0;
  };
  [[nodiscard]] Block read(const TensorView& stored, int64_t row, int64_t block) const;
  /// Writes the floats of a row, `stride` apart.
  void dequantize(const TensorView& stored, int64_t row, float* floats, int64_t stride = 1) const;
  /// Into a tensor of dims() that began as zeros. The scale must be exact in its format.
  void write(Tensor& stored, int64_t row, int64_t block, const Block& values) const;
};

/// block_dequantize(stored): each level times its scale, as float32[rows, depth].
struct BlockDequantizeOp {
  static constexpr std::string_view kName = "block_dequantize";
  static constexpr Arity kArity{1};
  BlockMatrix matrix{};
  /// The result is [depth, rows].
  bool transposes = false;
  Q8C_FIELDS(matrix, transposes)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// q8.block_matmul(a[..., depth], stored, bias[rows]?): rounds `a` in each call and multiplies it
/// by the transposed matrix. Sums are exact within a block, and add up in float32 from block to
/// block.
struct BlockMatmulOp {
  static constexpr std::string_view kName = "q8.block_matmul";
  static constexpr Arity kArity{2, 3};
  BlockMatrix matrix{};
  /// By blocks, which are mixed if the matrix is; or, for weights of 4 bits, by rows.
  DynamicRoundOp rounding = DynamicRoundOp::symmetricBy(ScaleSpan::Block);
  Q8C_FIELDS(matrix, rounding)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

/// q8.block_embedding(stored, indices): the rows that block_dequantize and gather would give.
struct BlockEmbeddingOp {
  static constexpr std::string_view kName = "q8.block_embedding";
  static constexpr Arity kArity{2};
  BlockMatrix matrix{};
  Q8C_FIELDS(matrix)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

}  // namespace q8c

#pragma GCC visibility pop
