#pragma once

#include <tiffio.h>

#include <memory>

#include "q8c/runtime/result.h"

namespace q8c {

/// libtiff on bytes in memory, with its complaints kept for errors.
class TiffFile {
 public:
  static Result<std::unique_ptr<TiffFile>> open(std::string_view bytes);
  ~TiffFile();
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  [[nodiscard]] TIFF* handle() const { return tiff_; }

  /// A tag of one value, of libtiff's type for it.
  template <class T>
  [[nodiscard]] T field(uint32_t tag, T absent = 0) const {
    T value = absent;
    return TIFFGetFieldDefaulted(tiff_, tag, &value) != 0 ? value : absent;
  }

  /// Runs a call that decodes pixels and says whether it did. For lost data some codecs only warn,
  /// and make up pixels, so a warning fails too.
  template <class Call>
  Status decode(const Call& call) {
    complaint_.clear();
    return call() && complaint_.empty() ? Status() : failure();
  }

  static Error unreadable(std::string_view why);

 private:
  explicit TiffFile(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] Error failure() const;

  static tmsize_t read(thandle_t self, void* out, tmsize_t count);
  static toff_t seek(thandle_t self, toff_t offset, int whence);
  static int complain(TIFF* tiff, void* self, const char* module, const char* format,
                      va_list arguments);

  std::string_view bytes_;
  uint64_t position_ = 0;
  std::string complaint_;
  TIFF* tiff_ = nullptr;
};

}  // namespace q8c
