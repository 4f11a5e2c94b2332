#include <llvm/Support/Endian.h>
#include <stb_image.h>

#include <climits>

#include "importers/data/images/image_files.h"

namespace q8c {
namespace {

namespace endian = llvm::support::endian;

// Where the fields lie in the file.
constexpr size_t kPixelOffsetAt = 10;
constexpr size_t kHeaderAt = 14;
constexpr size_t kWidthAt = 18;
constexpr size_t kHeightAt = 22;
constexpr size_t kBitsAt = 28;
constexpr size_t kCompressionAt = 30;
constexpr size_t kMasksAt = 54;
constexpr size_t kGreenMaskAt = 58;

constexpr uint32_t kPlainHeader = 40;
constexpr uint32_t kBitFields = 3;
constexpr size_t kMaskBytes = 12;
constexpr size_t kPaletteBytes = 1024;

Error unreadable(std::string_view why) {
  return makeError("cannot read this BMP ({}); save it as a PNG, or remove it", why);
}

/// stb_image fills the low bits of a 5-bit or 6-bit level with its high ones. Pillow scales it.
void rescaleLevels(Tensor& image, int greenBits) {
  const std::span<uint8_t> levels = image.mutableValues<uint8_t>();
  for (size_t i = 0; i < levels.size(); ++i) {
    const int bits = i % 3 == 1 ? greenBits : 5;
    levels[i] = static_cast<uint8_t>((levels[i] >> (8 - bits)) * 255 / ((1 << bits) - 1));
  }
}

}  // namespace

Result<Tensor> decodeBmp(std::string_view bytes) {
  if (bytes.size() < kMasksAt) return unreadable("the file ends early");
  const auto field = [&](size_t at) { return endian::read32le(bytes.data() + at); };
  if (field(kHeaderAt) < kPlainHeader) return unreadable("it has the header of OS/2");
  const bool hasMasks = field(kCompressionAt) == kBitFields;
  if (!hasMasks && field(kCompressionAt) != 0) return unreadable("it is compressed");
  const int64_t width = static_cast<int32_t>(field(kWidthAt));
  const int64_t height = std::abs(int64_t{static_cast<int32_t>(field(kHeightAt))});
  Tensor image = Q8C_TRY(allocateImage(height, width));
  const int64_t bits = endian::read16le(bytes.data() + kBitsAt);
  if (bits != 1 && bits != 4 && bits != 8 && bits != 16 && bits != 24 && bits != 32)
    return unreadable(fmt::format("it has {} bits per pixel", bits));

  // stb_image makes up the pixels that a file lacks.
  const size_t paletteAt = kHeaderAt + field(kHeaderAt);
  const size_t pixelsAt = field(kPixelOffsetAt);
  const size_t pixelBytes = (width * bits + 31) / 32 * 4 * (height - 1) + (width * bits + 7) / 8;
  if (pixelsAt < std::max(paletteAt, kMasksAt + (hasMasks ? kMaskBytes : 0)))
    return unreadable("its header is damaged");
  if (pixelsAt + pixelBytes > bytes.size()) return unreadable("the file ends early");

  // It also misreads some longer headers, and leaves colours beyond the palette undefined.
  std::string plain(bytes.substr(0, kMasksAt + (hasMasks ? kMaskBytes : 0)));
  if (bits <= 8) {
    plain += bytes.substr(paletteAt, pixelsAt - paletteAt);
    plain.resize(kMasksAt + kPaletteBytes);
  }
  endian::write32le(&plain[kHeaderAt], kPlainHeader);
  endian::write32le(&plain[kPixelOffsetAt], plain.size());
  plain += bytes.substr(pixelsAt, pixelBytes);
  if (plain.size() > INT_MAX) return unreadable("it is too large");

  int columns = 0;
  int rows = 0;
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(plain.data()),
                            static_cast<int>(plain.size()), &columns, &rows, nullptr, 3),
      stbi_image_free);
  if (!pixels || image.dims != Dims{rows, columns, 3})
    return unreadable("its header is damaged or unusual");
  std::copy_n(pixels.get(), image.elements(), image.mutableValues<uint8_t>().data());
  if (bits != 16) return image;
  const uint32_t green = hasMasks ? field(kGreenMaskAt) : 0x3E0;
  if (green != 0x3E0 && green != 0x7E0) return unreadable("its colours have unusual bits");
  rescaleLevels(image, green == 0x7E0 ? 6 : 5);
  return image;
}

}  // namespace q8c
