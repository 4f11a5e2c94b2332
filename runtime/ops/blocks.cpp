#include "q8c/runtime/ops/blocks.h"

#include <bit>
#include <cstring>

#include "q8c/runtime/ops/matmul.h"
#include "support/type_checks.h"

namespace q8c {
namespace {

constexpr int kNibbleOffset = 8;

/// Of the byte that holds one of a row's levels, within its tile.
int64_t placeInTile(int64_t row, int64_t index) {
  return (index / 4 * BlockMatrix::kPanelRows + row % BlockMatrix::kPanelRows) * 4 + index % 4;
}

int64_t startOfTile(const BlockMatrix& matrix, int64_t row, int64_t block) {
  return (row / BlockMatrix::kPanelRows * matrix.blocks() + block) * matrix.tileBytes();
}

}  // namespace

Status BlockMatrix::check(const TensorType& stored) const {
  if (bits != 4 && bits != 8) return makeError("levels have 4 or 8 bits, not {}", bits);
  if (rows < 1 || depth < 1 || rows > INT32_MAX || depth > INT32_MAX)
    return makeError("a matrix cannot be {} by {}", rows, depth);
  if (isMixed && depth % kBlockLength != 0) return makeError("only whole blocks can be mixed");
  const TensorType wanted{DType::Uint8, toShape(dims())};
  if (stored == wanted) return {};
  return makeError("the blocks must be {}, not {}", wanted.str(), stored.str());
}

BlockMatrix::Block BlockMatrix::read(const TensorView& stored, int64_t row, int64_t block) const {
  const uint8_t* tile = stored.values<uint8_t>().data() + startOfTile(*this, row, block);
  Block values;
  for (int64_t i = 0; i < kBlockLength * bits / 8; ++i) {
    const uint8_t byte = tile[placeInTile(row, i)];
    values.levels[i] = static_cast<int8_t>(bits == 8 ? byte : byte % 16 - kNibbleOffset);
    if (bits == 4)
      values.levels[i + kBlockLength / 2] = static_cast<int8_t>(byte / 16 - kNibbleOffset);
  }
  const int64_t width = hasFloatScales ? 4 : 2;
  uint32_t scale = 0;
  std::memcpy(&scale, tile + levelBytes() + row % kPanelRows * width, width);
  values.scale = std::bit_cast<float>(hasFloatScales ? scale : scale << 16);
  return values;
}

void BlockMatrix::dequantize(const TensorView& stored, int64_t row, float* floats,
                             int64_t stride) const {
  for (int64_t first = 0; first < depth; first += kBlockLength) {
    const Block block = read(stored, row, first / kBlockLength);
    BlockValues levels;
    std::ranges::copy(block.levels, levels.begin());
    if (isMixed) levels = mixBlock(levels);
    for (int64_t i = 0; i < std::min(kBlockLength, depth - first); ++i)
      floats[(first + i) * stride] = levels[i] * block.scale;
  }
}

void BlockMatrix::write(Tensor& stored, int64_t row, int64_t block, const Block& values) const {
  uint8_t* tile = stored.mutableValues<uint8_t>().data() + startOfTile(*this, row, block);
  const auto& levels = values.levels;
  for (int64_t i = 0; i < kBlockLength * bits / 8; ++i) {
    tile[placeInTile(row, i)] =
        static_cast<uint8_t>(bits == 8 ? levels[i]
                                       : levels[i] + kNibbleOffset +
                                             16 * (levels[i + kBlockLength / 2] + kNibbleOffset));
  }
  const int64_t width = hasFloatScales ? 4 : 2;
  const uint32_t scale = std::bit_cast<uint32_t>(values.scale) >> (hasFloatScales ? 0 : 16);
  std::memcpy(tile + levelBytes() + row % kPanelRows * width, &scale, width);
}

Result<TensorType> BlockDequantizeOp::infer(OperandTypes operands) const {
  Q8C_TRY(matrix.check(operands[0]));
  return TensorType{DType::Float32, transposes ? Shape{matrix.depth, matrix.rows}
                                               : Shape{matrix.rows, matrix.depth}};
}

Result<TensorType> BlockMatmulOp::infer(OperandTypes operands) const {
  Q8C_TRY(rounding.infer(operands.first(1)));
  // With NEON, an activation of -128 is exact only against narrow weights.
  if (!isByBlocks(rounding.span) && (rounding.span != ScaleSpan::Row || matrix.bits != 4))
    return makeError("it rounds by blocks, or for weights of 4 bits by rows");
  if (matrix.isMixed != (rounding.span == ScaleSpan::MixedBlock))
    return makeError("both operands must be mixed, or neither");
  std::vector<TensorType> floats(operands.begin(), operands.end());
  floats[1] = Q8C_TRY(BlockDequantizeOp{matrix}.infer(operands.subspan(1, 1)));
  return MatmulOp{.transposeB = true}.infer(floats);
}

Result<TensorType> BlockEmbeddingOp::infer(OperandTypes operands) const {
  Q8C_TRY(matrix.check(operands[0]));
  Q8C_TRY(expectDType(operands.subspan(1), DType::Int64));
  TensorType type{DType::Float32, operands[1].shape};
  type.shape.emplace_back(matrix.depth);
  return type;
}

}  // namespace q8c
