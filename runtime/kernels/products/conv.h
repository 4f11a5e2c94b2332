#pragma once

#include "runtime/kernels/products/product.h"
#include "runtime/ops/conv_kinds.h"

// What the algorithms for convolution share.
namespace q8c::kernels {

/// Images as products read them: in the type of their operands, with zeros around.
struct PaddedImages {
  /// At least `minHeight` by `minWidth`, for algorithms that compute whole tiles.
  PaddedImages(const TensorView& images, DType operands, const Sliding& sliding,
               int64_t minHeight = 0, int64_t minWidth = 0);

  [[nodiscard]] int64_t scratchBytes() const;
  /// Gives the images themselves if they need neither padding nor widening.
  [[nodiscard]] const std::byte* stage(const KernelCall& call, const Loops& loops,
                                       int64_t zeroPoint, std::byte* scratch) const;

  [[nodiscard]] int64_t offsetOf(int64_t image, int64_t y, int64_t x) const {
    return ((image * height + y) * width + x) * pixelBytes;
  }

  DType type;
  int64_t count;
  int64_t top;
  int64_t left;
  int64_t height;
  int64_t width;
  int64_t pixelBytes;
  bool needsCopy;
};

inline bool suitsWinograd(const ConvOp& op, const Tensor* weights) {
  return weights != nullptr && !isFloat(weights->dtype) && suitsWinograd(op, weights->dims);
}

/// Of the depthwise algorithms, only this one takes int16.
bool suitsSliding(const Q8<ConvOp>& op, const Request& request);

// These give null for a convolution that they do not suit.
ProductPtr makeQuadConv(const Q8<ConvOp>& op, const Request& request);
ProductPtr makeSlidingConv(const Q8<ConvOp>& op, const Request& request);
ProductPtr makeDepthwiseConv(const Q8<ConvOp>& op, const Request& request);
ProductPtr makeWinogradConv(const Q8<ConvOp>& op, const Request& request);

}  // namespace q8c::kernels
