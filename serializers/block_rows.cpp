#include "serializers/block_rows.h"

namespace q8c {

BlocksByRow BlocksByRow::of(const BlockMatrix& matrix, const Tensor& stored) {
  const int64_t bytes = kBlockLength * matrix.bits / 8;
  BlocksByRow result{Tensor(DType::Uint8, {matrix.rows, matrix.blocks(), bytes}),
                     Tensor(DType::Float32, {matrix.rows, matrix.blocks()})};
  const std::span<float> scales = result.scales.mutableValues<float>();
  uint8_t* next = result.levels.mutableValues<uint8_t>().data();
  for (int64_t index = 0; index < std::ssize(scales); ++index) {
    const auto [levels, scale] =
        matrix.read(stored, index / matrix.blocks(), index % matrix.blocks());
    scales[index] = scale;
    for (int64_t i = 0; i < bytes; ++i)
      *next++ = static_cast<uint8_t>(
          matrix.bits == 8 ? levels[i] + 128 : levels[2 * i] + 8 + 16 * (levels[2 * i + 1] + 8));
  }
  return result;
}

}  // namespace q8c
