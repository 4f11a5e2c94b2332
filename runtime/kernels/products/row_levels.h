#pragma once

#include "runtime/kernels/loops/loops.h"
#include "runtime/kernels/work.h"

namespace q8c::kernels {

/// Rows that were quantized one by one, as products read them. Each ends in its scale and offset,
/// so that any run of rows is complete in itself.
struct RowLevels {
  /// Int8 for bytes with an offset, or Int16.
  DType type;
  int64_t length;

  [[nodiscard]] int64_t rowBytes() const {
    return roundUp(length * widthOf(type) + 2 * kWordBytes, kPanelLineBytes);
  }

  void quantize(const Loops& loops, const DynamicRoundOp& op, const float* x, int64_t rows,
                std::byte* to) const;
  void readTerms(const std::byte* first, int64_t rows, float* scales, int32_t* offsets) const;
};

}  // namespace q8c::kernels
