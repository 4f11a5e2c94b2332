#include "importers/data/images/image_files.h"

#include "support/files.h"
#include "support/limits.h"

namespace q8c {
namespace {

constexpr int64_t kMostPixels = int64_t{1} << 28;

using Decoder = Result<Tensor> (*)(std::string_view bytes);

Decoder decoderFor(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xFF\xD8")) return decodeJpeg;
  if (bytes.starts_with("\x89PNG")) return decodePng;
  if (bytes.starts_with("BM")) return decodeBmp;
  if (bytes.size() >= 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP")
    return decodeWebp;
  if (bytes.size() >= 2 && bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '6') return decodePnm;
  for (const std::string_view start : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (bytes.starts_with(start)) return decodeTiff;
  }
  return nullptr;
}

}  // namespace

Result<Tensor> readImage(const std::string& path) {
  const SharedBytes file = Q8C_TRY(mapFile(path));
  return withinLimits([&] { return decodeImage(file.bytes); }).within(path);
}

bool hasImageSignature(std::string_view bytes) { return decoderFor(bytes) != nullptr; }

Result<Tensor> decodeImage(std::string_view bytes) {
  if (const Decoder decode = decoderFor(bytes)) return decode(bytes);
  return makeError("is not a JPEG, PNG, WebP, BMP, TIFF or PPM image; convert or remove it");
}

Error deepGreyImage() {
  return makeError(
      "is grey with more than 8 bits, which has no one scale; scale it as in training, and save it "
      "with 8 bits or as an array");
}

Result<Tensor> allocateImage(int64_t height, int64_t width) {
  if (height < 1 || width < 1) return makeError("has no pixels; replace or remove it");
  if (height > kMostPixels / width) {
    return makeError("has {}x{} pixels, which is more than {}; shrink or remove it", height, width,
                     kMostPixels);
  }
  return Tensor(DType::Uint8, {height, width, 3});
}

}  // namespace q8c
