#pragma once

#include "q8c/runtime/tensor.h"

// Images are uint8[height, width, 3]: what Pillow's convert("RGB") gives.
namespace q8c {

/// Errors name the path.
Result<Tensor> readImage(const std::string& path);

/// Whether the bytes start as one of the formats below do.
bool hasImageSignature(std::string_view bytes);
/// Tells the format by content.
Result<Tensor> decodeImage(std::string_view bytes);

Result<Tensor> decodeBmp(std::string_view bytes);
Result<Tensor> decodeJpeg(std::string_view bytes);
Result<Tensor> decodePng(std::string_view bytes);
/// PBM, PGM and PPM.
Result<Tensor> decodePnm(std::string_view bytes);
/// The first page.
Result<Tensor> decodeTiff(std::string_view bytes);
/// The first frame.
Result<Tensor> decodeWebp(std::string_view bytes);

/// Pillow clips such an image to white, and no scale suits every sensor.
Error deepGreyImage();

/// Refuses sizes that only a damaged header would claim.
Result<Tensor> allocateImage(int64_t height, int64_t width);

}  // namespace q8c
