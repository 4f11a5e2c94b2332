#pragma once

#include "runtime/kernels/products/epilogue.h"
#include "runtime/kernels/products/packing.h"
#include "runtime/kernels/products/product.h"

namespace q8c::kernels {

/// The part that matmul and convolution share, in float32 and int8. They differ only in where
/// their rows lie.
struct Gemm {
  Multiplier multiplier;
  Runs runs;
  const ResultWriter& writer;
  /// For bytes: the rows' zero point, or else each row's offset.
  int32_t zeroPoint = 0;
  const int32_t* rowOffsets = nullptr;
  /// This thread's scratch for panels that are kept narrow.
  std::byte* widened = nullptr;
  Tactic tactic{};

  /// Multiplies a block's rows by its columns of a packed matrix. The product's row 0 and column 0
  /// lie at `resultRow` and `resultChannel`.
  void multiply(const Block& block, const std::byte* const* rows, const std::byte* matrix,
                int64_t resultRow, int64_t resultChannel) const;
};

/// A convolution with a 1 x 1 window that visits every pixel, as a matmul.
ProductPtr makePointwiseConv(const Q8Params& params, const Request& request);

}  // namespace q8c::kernels
