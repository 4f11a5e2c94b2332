#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "q8c/runtime/write_file.h"

// Errors from here name the path.
namespace q8c {

namespace system {
class File;
}

/// Read-only bytes and whatever keeps them valid.
struct SharedBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
  /// Whether system::releaseMapped() may be used on them.
  bool isMapped = false;
};

/// A regular file that stays open, also once it is renamed or removed.
class OpenFile {
 public:
  static Result<OpenFile> open(const std::string& path);

  /// A copy of what it holds now, on a cache line.
  [[nodiscard]] Result<SharedBytes> read() const;
  /// Later writes to the file show in these bytes, and reading them after it is cut short kills the
  /// process. So they must not outlast the work at hand.
  [[nodiscard]] Result<SharedBytes> map() const;

 private:
  std::string path_;
  std::shared_ptr<const system::File> file_;
};

Result<SharedBytes> copyOfFile(const std::string& path);
Result<SharedBytes> mapFile(const std::string& path);

/// The suffix of the file's name in lower case, as in ".npz"; empty if it has none.
std::string suffixOf(std::string_view path);

}  // namespace q8c
