#include <csetjmp>
#include <cstdio>

// libjpeg's headers need <cstdio>, and each other, in this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "importers/data/images/image_files.h"

namespace q8c {
namespace {

/// libjpeg reports errors by a long jump, so calls into it go through attempt().
class JpegReader {
 public:
  JpegReader() {
    state_.err = jpeg_std_error(&errors_);
    state_.client_data = this;
    errors_.error_exit = fail;
    errors_.emit_message = warn;
  }
  ~JpegReader() { jpeg_destroy_decompress(&state_); }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;

  Result<Tensor> read(std::string_view bytes) {
    Q8C_TRY(attempt([&] {
      jpeg_create_decompress(&state_);
      jpeg_mem_src(&state_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_read_header(&state_, TRUE);
    }));
    Tensor image = Q8C_TRY(allocateImage(state_.image_height, state_.image_width));
    const bool isCmyk = state_.num_components == 4;
    state_.out_color_space = isCmyk ? JCS_CMYK : JCS_RGB;
    const size_t width = state_.image_width;
    std::vector<uint8_t> inks(isCmyk ? 4 * width : 0);
    Q8C_TRY(attempt([&] {
      jpeg_start_decompress(&state_);
      while (state_.output_scanline < state_.output_height) {
        uint8_t* pixels =
            image.mutableValues<uint8_t>().data() + 3 * width * state_.output_scanline;
        uint8_t* row = isCmyk ? inks.data() : pixels;
        jpeg_read_scanlines(&state_, &row, 1);
        if (isCmyk) inksToRgb(inks, pixels);
      }
    }));
    return image;
  }

 private:
  /// `calls` must create nothing that has a destructor.
  template <class Calls>
  Status attempt(const Calls& calls) {
    if (setjmp(exit_) != 0) {
      return makeError("cannot read this JPEG ({}); replace or remove it", message_.data());
    }
    calls();
    return {};
  }

  [[noreturn]] static void fail(j_common_ptr state) {
    auto& reader = *static_cast<JpegReader*>(state->client_data);
    state->err->format_message(state, reader.message_.data());
    std::longjmp(reader.exit_, 1);
  }

  /// For lost data libjpeg only warns, and makes up pixels.
  static void warn(j_common_ptr state, int /*level*/) {
    const int code = state->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
        code == JWRN_MUST_RESYNC) {
      fail(state);
    }
  }

  /// Inks are stored inverted, as Adobe does it.
  static void inksToRgb(std::span<const uint8_t> inks, uint8_t* rgb) {
    for (size_t first = 0; first < inks.size(); first += 4) {
      for (size_t ink = first; ink < first + 3; ++ink) {
        *rgb++ = static_cast<uint8_t>((inks[ink] * inks[first + 3] + 127) / 255);
      }
    }
  }

  jpeg_decompress_struct state_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf exit_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
};

}  // namespace

Result<Tensor> decodeJpeg(std::string_view bytes) { return JpegReader().read(bytes); }

}  // namespace q8c
