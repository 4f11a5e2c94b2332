#pragma once

#include "q8c/runtime/ops/fields.h"

// What detectors do with their boxes, each of which is x1, y1, x2, y2.
namespace q8c {

/// nms(boxes[n, 4]): a bool for each, whether it is kept. One is unless its intersection over union
/// with an earlier one that is kept exceeds the threshold.
struct NmsOp {
  static constexpr std::string_view kName = "nms";
  static constexpr Arity kArity{1};
  float threshold = 0.5F;
  Q8C_FIELDS(threshold)
  static Result<TensorType> infer(OperandTypes operands);
};

/// roi_align(images NHWC, boxes[k, 4], image numbers[k]): [k, height, width, channels], each the
/// mean of bilinear samples of one part of a box, as in torchvision.
struct RoiAlignOp {
  static constexpr std::string_view kName = "roi_align";
  static constexpr Arity kArity{3};
  int64_t height = 1;
  int64_t width = 1;
  /// From the boxes' units to pixels.
  float scale = 1;
  /// Along each side of a part. With 0, one for each pixel.
  int64_t samples = 0;
  /// Whether a pixel's centre is at a half. Otherwise a box has at least one pixel.
  bool isAligned = false;
  Q8C_FIELDS(height, width, scale, samples, isAligned)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

}  // namespace q8c
