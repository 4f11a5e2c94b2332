#pragma once

#include "quantizer/calibration/row_sample.h"
#include "quantizer/methods/feedback.h"

namespace q8c {

/// Rounds the weights that multiply one operand to a BlockMatrix with bfloat16 scales.
///
/// For 4 bits it searches for each block's scale, by the error that it leaves in the results. Then
/// it rounds the weights of the loudest inputs first, and the later ones make up for their errors.
class BlockRounder {
 public:
  /// Without `rows`, all inputs count alike and each weight takes its nearest level.
  BlockRounder(const BlockMatrix& matrix, const RowSample* rows, bool compensates);

  /// `weight` is laid out as the op's result.
  [[nodiscard]] Tensor round(const Tensor& weight, const BlockDequantizeOp& op,
                             bool hasNegativeScales) const;

 private:
  /// The energy of each input.
  Floats loudness_;
  Ints order_;
  /// For consecutive runs of `order_`.
  std::vector<Feedback> feedback_;
};

}  // namespace q8c
