#include <cmath>

#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

/// Of the levels at `extreme`, if that is given.
Tensor randomBlocks(const BlockMatrix& matrix, std::optional<int8_t> extreme = {}) {
  const Tensor levels = randomTensor(DType::Int8, {matrix.rows, matrix.depth}, 7);
  Tensor stored = Tensor::filled(DType::Uint8, matrix.dims(), 0);
  for (int64_t row = 0; row < matrix.rows; ++row) {
    for (int64_t first = 0; first < matrix.depth; first += kBlockLength) {
      BlockMatrix::Block block{.scale = static_cast<float>((row + first) % 7 - 3) /
                                        (matrix.hasFloatScales ? 301.0F : 256.0F)};
      for (int64_t i = 0; i < std::min(kBlockLength, matrix.depth - first); ++i) {
        const int8_t level =
            extreme.value_or(levels.values<int8_t>()[row * matrix.depth + first + i]);
        block.levels[i] = static_cast<int8_t>(level >> (8 - matrix.bits));
      }
      matrix.write(stored, row, first / kBlockLength, block);
      const BlockMatrix::Block back = matrix.read(stored, row, first / kBlockLength);
      REQUIRE((back.levels == block.levels && back.scale == block.scale));
    }
  }
  return stored;
}

/// Against the ops that it stands for, and with the same bytes on each instruction set.
void checkBlockMatmul(const BlockMatmulOp& op, Tensors operands) {
  const Tensors results = runOnEachIsa(op, operands);
  operands[0] = must(runKernel(op.rounding, {operands[0]}));
  operands[1] = must(runKernel(BlockDequantizeOp{op.matrix, true}, {operands[1]}));
  checkClose(results[0], must(runKernel(MatmulOp{}, operands)), 1e-4);
  for (const Tensor& result : results) checkClose(result, results[0], 0);
}

TEST_CASE("a product by blocks has any number of rows, columns and levels") {
  const int64_t bits = GENERATE(4, 8);
  for (const auto& [rows, columns, depth] :
       {std::array<int64_t, 3>{1, 16, 32}, {13, 37, 70}, {8, 3, 5}}) {
    const BlockMatrix matrix{columns, depth, bits, rows > 1};
    checkBlockMatmul({matrix}, {randomTensor(DType::Float32, {1, rows, depth}, 1),
                                randomBlocks(matrix), randomTensor(DType::Float32, {columns}, 2)});
  }
}

TEST_CASE("mixed blocks give the same product, and hide less beside an outlier") {
  const BlockMatrix matrix{21, 64, GENERATE(4, 8), false, true};
  const auto mixing = DynamicRoundOp::symmetricBy(ScaleSpan::MixedBlock);
  Tensor x = randomTensor(DType::Float32, {9, 64}, 1);
  checkBlockMatmul({matrix, mixing}, {x, randomBlocks(matrix)});

  for (int64_t i = 3; i < x.elements(); i += kBlockLength) x.mutableValues<float>()[i] = 50;
  const auto errorBy = [&](ScaleSpan span) {
    const Tensor y = must(runKernel(DynamicRoundOp::symmetricBy(span), {x}));
    double sum = 0;
    for (int64_t i = 0; i < x.elements(); ++i) sum += std::pow(y.valueAt(i) - x.valueAt(i), 2);
    return sum;
  };
  CHECK(errorBy(ScaleSpan::MixedBlock) < errorBy(ScaleSpan::Block) / 10);
}

TEST_CASE("no lane of a product by blocks saturates") {
  const BlockMatrix matrix{17, 64, GENERATE(4, 8)};
  for (const int8_t extreme : std::array<int8_t, 2>{INT8_MIN, INT8_MAX}) {
    for (const double sign : {-0.125, 0.125}) {
      const Tensors operands{Tensor::filled(DType::Float32, {9, 64}, sign),
                             randomBlocks(matrix, extreme)};
      checkBlockMatmul({matrix}, operands);
      if (matrix.bits == 4) checkBlockMatmul({matrix, {.span = ScaleSpan::Row}}, operands);
    }
  }
}

TEST_CASE("4-bit weights also take rows with a zero point") {
  const BlockMatrix matrix{20, 40, 4, true};
  checkBlockMatmul({matrix, {.span = ScaleSpan::Row}},
                   {randomTensor(DType::Float32, {5, 40}, 1), randomBlocks(matrix)});
}

TEST_CASE("a NaN or an infinity spoils its own row of a product by blocks") {
  const BlockMatrix matrix{4, 64, 8};
  Tensor x = randomTensor(DType::Float32, {3, 64}, 1);
  x.mutableValues<float>()[40] = NAN;
  x.mutableValues<float>()[64] = -kInfinity;
  for (const Tensor& y : runOnEachIsa(BlockMatmulOp{matrix}, {x, randomBlocks(matrix)})) {
    for (int64_t i = 0; i < y.elements(); ++i) CHECK(std::isnan(y.valueAt(i)) == (i < 8));
  }
}

TEST_CASE("a table in blocks gives its rows") {
  const BlockMatrix matrix{19, 45, GENERATE(4, 8)};
  const Tensor stored = randomBlocks(matrix);
  const Tensor rows = Tensor::fromValues<int64_t>({3}, {18, 0, 5});
  checkKernel(
      BlockEmbeddingOp{matrix}, {stored, rows},
      must(runKernel(GatherOp{}, {must(runKernel(BlockDequantizeOp{matrix}, {stored})), rows})));
  checkKernelFails(BlockEmbeddingOp{matrix}, {stored, Tensor::fromValues<int64_t>({1}, {19})},
                   "out of range");
}

}  // namespace
}  // namespace q8c::testing
