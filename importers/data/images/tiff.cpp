#include <cstring>

#include "importers/data/images/image_files.h"
#include "importers/data/images/tiff_file.h"

// libtiff's own conversion to RGB rounds otherwise than Pillow, and multiplies by alpha.
namespace q8c {
namespace {

/// A sample for each colour, and one for alpha.
using Pixel = std::array<uint8_t, 4>;

class TiffReader {
 public:
  explicit TiffReader(TiffFile& file)
      : file_(file),
        width_(file.field<uint32_t>(TIFFTAG_IMAGEWIDTH)),
        height_(file.field<uint32_t>(TIFFTAG_IMAGELENGTH)),
        bits_(file.field<uint16_t>(TIFFTAG_BITSPERSAMPLE)),
        samples_(file.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL)),
        colours_(file.field<uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISWHITE)),
        orientation_(file.field<uint16_t>(TIFFTAG_ORIENTATION)),
        hasPlanes_(file.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE) {}

  Result<Tensor> read() {
    const bool isTransposed = orientation_ >= ORIENTATION_LEFTTOP;
    Tensor image =
        Q8C_TRY(isTransposed ? allocateImage(width_, height_) : allocateImage(height_, width_));
    Q8C_TRY(readColourTags());
    pixels_.resize(width_ * height_);
    Q8C_TRY(colours_ == PHOTOMETRIC_YCBCR ? readConverted() : readBlocks());

    // Of all formats, Pillow turns only this one upright.
    const int turn = (orientation_ - 1) % 4;
    const bool flipsColumns = turn == 1 || turn == 2;
    const bool flipsRows = turn == 2 || turn == 3;
    uint8_t* out = image.mutableValues<uint8_t>().data();
    for (int64_t y = 0; y < image.dims[0]; ++y) {
      for (int64_t x = 0; x < image.dims[1]; ++x) {
        const int64_t row = flipsRows ? image.dims[0] - 1 - y : y;
        const int64_t column = flipsColumns ? image.dims[1] - 1 - x : x;
        const Pixel& pixel = pixels_[isTransposed ? column * width_ + row : row * width_ + column];
        for (int channel = 0; channel < 3; ++channel)
          *out++ = static_cast<uint8_t>(levelOf(pixel, channel));
      }
    }
    return image;
  }

 private:
  Status readColourTags() {
    TIFF* tiff = file_.handle();
    const auto compression = file_.field<uint16_t>(TIFFTAG_COMPRESSION);
    if (colours_ == PHOTOMETRIC_YCBCR && compression == COMPRESSION_JPEG && !hasPlanes_) {
      TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
      colours_ = PHOTOMETRIC_RGB;
    }
    uint16_t extras = 0;
    const uint16_t* kinds = nullptr;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    isPremultiplied_ = colours_ == PHOTOMETRIC_RGB && samples_ > 3 && extras > 0 &&
                       kinds[0] == EXTRASAMPLE_ASSOCALPHA;

    const bool isGrey = colours_ == PHOTOMETRIC_MINISWHITE || colours_ == PHOTOMETRIC_MINISBLACK;
    if (isGrey && bits_ > 8) return deepGreyImage();
    const bool isNarrow = bits_ == 1 || bits_ == 2 || bits_ == 4 || bits_ == 8;
    const bool isWide = bits_ == 8 || bits_ == 16;
    const bool hasPalette =
        colours_ == PHOTOMETRIC_PALETTE &&
        TIFFGetField(tiff, TIFFTAG_COLORMAP, &palette_[0], &palette_[1], &palette_[2]) != 0;
    const bool isKnown =
        ((isGrey || hasPalette) && isNarrow && samples_ <= 2) ||
        (colours_ == PHOTOMETRIC_RGB && isWide && samples_ >= 3 && samples_ <= 6) ||
        (colours_ == PHOTOMETRIC_SEPARATED && isWide && samples_ >= 4 && samples_ <= 6) ||
        (colours_ == PHOTOMETRIC_YCBCR && bits_ == 8 && samples_ == 3 &&
         compression != COMPRESSION_NONE);
    if (isKnown && file_.field<uint16_t>(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_UINT) return {};
    return TiffFile::unreadable(fmt::format(
        "its {} channels of {} bits are not unsigned grey, palette, RGB or CMYK", samples_, bits_));
  }

  /// Strips are tiles as wide as the image.
  Status readBlocks() {
    TIFF* tiff = file_.handle();
    const bool isTiled = TIFFIsTiled(tiff) != 0;
    const int64_t columns = isTiled ? file_.field<uint32_t>(TIFFTAG_TILEWIDTH) : width_;
    const int64_t rows =
        isTiled ? file_.field<uint32_t>(TIFFTAG_TILELENGTH)
                : std::min<int64_t>(file_.field<uint32_t>(TIFFTAG_ROWSPERSTRIP), height_);
    const int64_t interleaved = hasPlanes_ ? 1 : samples_;
    const int64_t rowBytes = (columns * interleaved * bits_ + 7) / 8;
    constexpr int64_t kMostBlockBytes = int64_t{1} << 30;
    if (rows < 1 || rowBytes < 1 || rows > kMostBlockBytes / rowBytes)
      return TiffFile::unreadable("its strips or tiles are empty or too large");
    Tensor block(DType::Uint8, {rows * rowBytes});

    const int64_t kept = std::min<int64_t>(samples_, std::tuple_size_v<Pixel>);
    uint32_t index = 0;
    for (int64_t plane = 0; plane < (hasPlanes_ ? kept : 1); ++plane) {
      for (int64_t top = 0; top < height_; top += rows) {
        for (int64_t left = 0; left < width_; left += columns, ++index) {
          const int64_t usedRows = std::min(rows, height_ - top);
          const int64_t bytes = (isTiled ? rows : usedRows) * rowBytes;
          Q8C_TRY(file_.decode([&] {
            return (isTiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
                       tiff, index, block.mutableData(), bytes) == bytes;
          }));
          for (int64_t y = 0; y < usedRows; ++y) {
            unpackRow(block.values<uint8_t>().data() + y * rowBytes, interleaved, plane,
                      std::span(pixels_).subspan((top + y) * width_ + left,
                                                 std::min(columns, width_ - left)));
          }
        }
      }
    }
    return {};
  }

  void unpackRow(const uint8_t* row, int64_t interleaved, int64_t plane,
                 std::span<Pixel> pixels) const {
    for (int64_t x = 0; x < std::ssize(pixels); ++x) {
      for (int64_t sample = 0; sample < std::min<int64_t>(interleaved, std::ssize(pixels[x]));
           ++sample) {
        const int64_t bit = (x * interleaved + sample) * bits_;
        // libtiff has put 16-bit samples into this machine's order, with the high byte last.
        pixels[x][plane + sample] =
            bits_ == 16 ? row[bit / 8 + 1]
                        : row[bit / 8] >> (8 - bits_ - bit % 8) & ((1 << bits_) - 1);
      }
    }
  }

  /// For YCbCr, Pillow too takes libtiff's conversion.
  Status readConverted() {
    colours_ = PHOTOMETRIC_RGB;
    std::vector<uint32_t> raster(pixels_.size());
    // Asked for the file's own orientation, libtiff turns nothing.
    Q8C_TRY(file_.decode([&] {
      return TIFFReadRGBAImageOriented(file_.handle(), width_, height_, raster.data(), orientation_,
                                       1) != 0;
    }));
    std::memcpy(pixels_.data(), raster.data(), raster.size() * sizeof(Pixel));
    return {};
  }

  [[nodiscard]] int levelOf(const Pixel& pixel, int channel) const {
    switch (colours_) {
      case PHOTOMETRIC_MINISBLACK:
        return pixel[0] * 255 / ((1 << bits_) - 1);
      case PHOTOMETRIC_MINISWHITE:
        return 255 - pixel[0] * 255 / ((1 << bits_) - 1);
      case PHOTOMETRIC_PALETTE:
        return palette_[channel][pixel[0]] >> 8;
      case PHOTOMETRIC_SEPARATED:
        return ((255 - pixel[channel]) * (255 - pixel[3]) + 127) / 255;
      default:
        if (!isPremultiplied_) return pixel[channel];
        return pixel[3] == 0 ? 0 : std::min(pixel[channel] * 255 / pixel[3], 255);
    }
  }

  TiffFile& file_;
  int64_t width_;
  int64_t height_;
  int bits_;
  int samples_;
  int colours_;
  int orientation_;
  bool hasPlanes_;
  bool isPremultiplied_ = false;
  std::array<const uint16_t*, 3> palette_{};
  std::vector<Pixel> pixels_;
};

}  // namespace

Result<Tensor> decodeTiff(std::string_view bytes) {
  const std::unique_ptr<TiffFile> file = Q8C_TRY(TiffFile::open(bytes));
  return TiffReader(*file).read();
}

}  // namespace q8c
