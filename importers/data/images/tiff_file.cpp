#include "importers/data/images/tiff_file.h"

#include <algorithm>
#include <array>
#include <cstdio>

namespace q8c {

Result<std::unique_ptr<TiffFile>> TiffFile::open(std::string_view bytes) {
  constexpr tmsize_t kMostAllocatedBytes = tmsize_t{1} << 30;
  std::unique_ptr<TiffFile> file(new TiffFile(bytes));
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  if (!options) return makeError("cannot start libtiff");
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMostAllocatedBytes);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), complain, file.get());
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), complain, file.get());
  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto close = [](thandle_t) { return 0; };
  const auto size = [](thandle_t self) -> toff_t {
    return static_cast<TiffFile*>(self)->bytes_.size();
  };
  file->tiff_ = TIFFClientOpenExt("image", "rm", file.get(), read, write, seek, close, size,
                                  nullptr, nullptr, options.get());
  if (!file->tiff_) return file->failure();
  return file;
}

TiffFile::~TiffFile() {
  if (tiff_) TIFFClose(tiff_);
}

Error TiffFile::unreadable(std::string_view why) {
  return makeError("cannot read this TIFF ({}); save it as a PNG, or remove it", why);
}

Error TiffFile::failure() const {
  return unreadable(complaint_.empty() ? "it is damaged" : complaint_);
}

tmsize_t TiffFile::read(thandle_t self, void* out, tmsize_t count) {
  auto& file = *static_cast<TiffFile*>(self);
  if (file.position_ > file.bytes_.size()) return 0;
  const size_t copied = file.bytes_.copy(static_cast<char*>(out), count, file.position_);
  file.position_ += copied;
  return static_cast<tmsize_t>(copied);
}

toff_t TiffFile::seek(thandle_t self, toff_t offset, int whence) {
  auto& file = *static_cast<TiffFile*>(self);
  const uint64_t origin = whence == SEEK_SET   ? 0
                          : whence == SEEK_CUR ? file.position_
                                               : file.bytes_.size();
  return file.position_ = origin + offset;
}

int TiffFile::complain(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                       va_list arguments) {
  std::array<char, 256> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  static_cast<TiffFile*>(self)->complaint_ = text.data();
  return 1;
}

}  // namespace q8c
