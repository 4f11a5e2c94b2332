#include "importers/data/image_files.h"

#include "runtime/files.h"

namespace q8c {
namespace {

constexpr int64_t kMostPixels = int64_t{1} << 28;

}  // namespace

Result<Tensor> readImage(const std::string& path) {
  const SharedBytes file = Q8C_TRY(mapFile(path));
  if (file.bytes.starts_with("\xFF\xD8")) return decodeJpeg(file.bytes).within(path);
  if (file.bytes.starts_with("\x89PNG")) return decodePng(file.bytes).within(path);
  return makeError("{}: is not a JPEG or PNG image; convert or remove it", path);
}

Result<Tensor> allocateImage(int64_t height, int64_t width) {
  if (height * width > kMostPixels) {
    return makeError("has {}x{} pixels, which is more than {}; shrink or remove it", height, width,
                     kMostPixels);
  }
  return Tensor(DType::Uint8, {height, width, 3});
}

}  // namespace q8c
