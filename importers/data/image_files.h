#pragma once

#include "q8c/runtime/tensor.h"

// Images are uint8[height, width, 3]: what Pillow's convert("RGB") gives.
namespace q8c {

/// Reads a JPEG or PNG file, told apart by content. Errors name the path.
Result<Tensor> readImage(const std::string& path);

Result<Tensor> decodeJpeg(std::string_view bytes);
Result<Tensor> decodePng(std::string_view bytes);

/// Refuses sizes that only a damaged header would claim.
Result<Tensor> allocateImage(int64_t height, int64_t width);

}  // namespace q8c
