#include <charconv>
#include <cmath>
#include <utility>

#include "importers/data/images/image_files.h"

// stb_image would ignore the largest level, accept a file that is cut short, and refuse text.
namespace q8c {
namespace {

Error damaged(std::string_view why) {
  return makeError("cannot read this PPM, PGM or PBM ({}); replace or remove it", why);
}

class PnmReader {
 public:
  explicit PnmReader(std::string_view bytes) : kind_(bytes[1]), unread_(bytes.substr(2)) {}

  Result<Tensor> read() {
    const int64_t width = Q8C_TRY(number());
    const int64_t height = Q8C_TRY(number());
    if (!isBitmap()) white_ = Q8C_TRY(number());
    if (white_ < 1 || white_ > UINT16_MAX) return damaged("its largest level is not 1 to 65535");
    const bool isColour = kind_ == '3' || kind_ == '6';
    if (!isColour && white_ > UINT8_MAX) return deepGreyImage();
    Tensor image = Q8C_TRY(allocateImage(height, width));
    // One blank ends the header.
    Q8C_TRY(byte());

    uint8_t* out = image.mutableValues<uint8_t>().data();
    for (int64_t row = 0; row < height; ++row) {
      for (int64_t column = 0; column < (isColour ? 3 : 1) * width; ++column) {
        const int64_t level = Q8C_TRY(sample(column));
        if (level > white_) return damaged("a pixel exceeds its largest level");
        out = std::fill_n(out, isColour ? 1 : 3, scaled(isBitmap() ? 1 - level : level));
      }
    }
    return image;
  }

 private:
  [[nodiscard]] bool isBitmap() const { return kind_ == '1' || kind_ == '4'; }

  [[nodiscard]] uint8_t scaled(int64_t level) const {
    return static_cast<uint8_t>(
        std::nearbyint(static_cast<double>(level) / static_cast<double>(white_) * UINT8_MAX));
  }

  Result<int64_t> byte() {
    if (unread_.empty()) return damaged("the file ends early");
    return static_cast<uint8_t>(std::exchange(unread_, unread_.substr(1))[0]);
  }

  Result<int64_t> number(size_t mostDigits = std::string_view::npos) {
    const auto skipTo = [&](size_t place) {
      unread_.remove_prefix(std::min(place, unread_.size()));
    };
    for (;; skipTo(unread_.find_first_of("\r\n"))) {
      skipTo(unread_.find_first_not_of(" \t\n\v\f\r"));
      if (!unread_.starts_with('#')) break;
    }
    const std::string_view digits = unread_.substr(0, mostDigits);
    uint32_t value = 0;
    const auto [end, failure] =
        std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (failure != std::errc()) return damaged("a number is missing");
    skipTo(end - digits.data());
    return value;
  }

  Result<int64_t> sample(int64_t column) {
    if (kind_ == '1') return number(1);
    if (kind_ < '4') return number();
    if (kind_ == '4') {
      if (column % 8 == 0) bits_ = Q8C_TRY(byte());
      return bits_ >> (7 - column % 8) & 1;
    }
    const int64_t high = white_ > UINT8_MAX ? Q8C_TRY(byte()) : 0;
    return high << 8 | Q8C_TRY(byte());
  }

  /// '1' to '3' are a bitmap, grey and colour as text, and '4' to '6' the same as bytes.
  char kind_;
  std::string_view unread_;
  int64_t white_ = 1;
  int64_t bits_ = 0;
};

}  // namespace

Result<Tensor> decodePnm(std::string_view bytes) { return PnmReader(bytes).read(); }

}  // namespace q8c
