#include <png.h>

#include <csetjmp>
#include <cstring>

#include "importers/data/images/image_files.h"

namespace q8c {
namespace {

/// Turns rows of 16-bit grey into RGB. The levels of a 12-bit sensor, or a mask's, would be black.
Status keepHighBytes(std::span<const png_bytep> rows, int64_t width) {
  constexpr int kBrightestOf12Bits = 4095;
  int brightest = 0;
  for (png_bytep row : rows) {
    for (int64_t x = width - 1; x >= 0; --x) {
      const uint8_t high = row[2 * x];
      brightest = std::max(brightest, high << 8 | row[2 * x + 1]);
      std::fill_n(row + 3 * x, 3, high);
    }
  }
  return brightest > 0 && brightest <= kBrightestOf12Bits ? deepGreyImage() : Status();
}

/// libpng reports errors by a long jump, so calls into it go through attempt().
class PngReader {
 public:
  explicit PngReader(std::string_view bytes) : unread_(bytes) {}
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;

  Result<Tensor> read() {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, ignoreWarning);
    info_ = png_create_info_struct(png_);
    if (!info_) return makeError("cannot start libpng");
    Q8C_TRY(attempt([&] {
      png_set_read_fn(png_, this, supply);
      png_read_info(png_, info_);
      isDeepGrey_ = png_get_color_type(png_, info_) == PNG_COLOR_TYPE_GRAY &&
                    png_get_bit_depth(png_, info_) == 16;
      if (!isDeepGrey_) {
        png_set_expand(png_);
        png_set_strip_16(png_);
        png_set_strip_alpha(png_);
        png_set_gray_to_rgb(png_);
      }
      png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    }));
    Tensor image =
        Q8C_TRY(allocateImage(png_get_image_height(png_, info_), png_get_image_width(png_, info_)));
    const size_t rowBytes = image.dims.product(1, 3);
    assert(rowBytes >= png_get_rowbytes(png_, info_));
    std::vector<png_bytep> rows(image.dims[0]);
    for (size_t row = 0; row < rows.size(); ++row) {
      rows[row] = image.mutableValues<uint8_t>().data() + row * rowBytes;
    }
    Q8C_TRY(attempt([&] { png_read_image(png_, rows.data()); }));
    if (isDeepGrey_) Q8C_TRY(keepHighBytes(rows, image.dims[1]));
    return image;
  }

 private:
  /// `calls` must create nothing that has a destructor.
  template <class Calls>
  Status attempt(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) {
      return makeError("cannot read this PNG ({}); replace or remove it", message_);
    }
    calls();
    return {};
  }

  [[noreturn]] static void fail(png_structp png, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->message_ = message;
    png_longjmp(png, 1);
  }

  static void ignoreWarning(png_structp /*png*/, png_const_charp /*message*/) {}

  static void supply(png_structp png, png_bytep out, size_t count) {
    std::string_view& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) png_error(png, "the file ends early");
    std::memcpy(out, unread.data(), count);
    unread.remove_prefix(count);
  }

  std::string_view unread_;
  std::string message_;
  bool isDeepGrey_ = false;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
};

}  // namespace

Result<Tensor> decodePng(std::string_view bytes) { return PngReader(bytes).read(); }

}  // namespace q8c
