#pragma once

#include "q8c/runtime/ops/blocks.h"

namespace q8c {

/// A BlockMatrix as XNNPACK and ONNX Runtime store one: row after row.
struct BlocksByRow {
  /// Uint8 [rows, blocks, bytes]. Levels count from the lowest, and of two the first is the low
  /// half.
  Tensor levels;
  /// Float32 [rows, blocks].
  Tensor scales;

  static BlocksByRow of(const BlockMatrix& matrix, const Tensor& stored);
};

}  // namespace q8c
