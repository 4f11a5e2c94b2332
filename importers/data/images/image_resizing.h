#pragma once

#include "q8c/importers/image_options.h"
#include "q8c/runtime/tensor.h"

namespace q8c {

/// Resizes and crops uint8[height, width, channels] to the bytes that torchvision gives for a PIL
/// image. Only the pixels that the crop keeps are computed.
Tensor resizeAndCrop(const Tensor& image, const ImageOptions& options);

/// The sizes of that result.
Dims dimsAfterResizing(const Dims& image, const ImageOptions& options);

}  // namespace q8c
