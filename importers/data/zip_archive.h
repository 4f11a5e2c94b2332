#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/files.h"

struct zip;

namespace q8c {

/// A zip file in memory. Errors name the entry; the caller adds the file.
class ZipArchive {
 public:
  static bool hasSignature(std::string_view bytes) { return bytes.starts_with("PK"); }
  static Result<ZipArchive> open(SharedBytes file);

  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool contains(const std::string& name) const;
  /// Unpacks an entry to aligned memory and checks its checksum.
  [[nodiscard]] Result<SharedBytes> read(const std::string& name) const;

 private:
  ZipArchive(SharedBytes file, std::shared_ptr<zip> archive)
      : file_(std::move(file)), archive_(std::move(archive)) {}

  SharedBytes file_;
  std::shared_ptr<zip> archive_;
};

struct ZipEntry {
  std::string name;
  std::string contents;
};

/// An uncompressed archive that depends on nothing but the entries.
Result<std::string> encodeZip(const std::vector<ZipEntry>& entries);

}  // namespace q8c
