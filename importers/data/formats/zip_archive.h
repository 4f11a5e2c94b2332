#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "support/files.h"

struct zip;

namespace q8c {

/// A zip file in memory. Errors name the entry; the caller adds the file.
class ZipArchive {
 public:
  static bool hasSignature(std::string_view bytes) { return bytes.starts_with("PK"); }
  static Result<ZipArchive> open(SharedBytes file);

  /// In the file's order, with / between folders, and without what macOS adds.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] bool contains(const std::string& name) const { return entries_.contains(name); }
  /// Unpacks an entry to aligned memory and checks its checksum.
  [[nodiscard]] Result<SharedBytes> read(const std::string& name) const;
  /// Checks the checksums of the entries that were not read.
  [[nodiscard]] Status checkTheRest() const;

 private:
  struct Entry {
    uint64_t index;
    uint64_t bytes;
    mutable bool isChecked = false;
  };

  ZipArchive(SharedBytes file, std::shared_ptr<zip> archive)
      : file_(std::move(file)), archive_(std::move(archive)) {}

  Status list();
  /// With a null `to`, it only checks the entry.
  Status unpack(const std::string& name, const Entry& entry, char* to) const;

  SharedBytes file_;
  std::shared_ptr<zip> archive_;
  std::vector<std::string> names_;
  std::map<std::string, Entry> entries_;
};

struct ZipEntry {
  std::string name;
  std::string contents;
};

/// An uncompressed archive that depends on nothing but the entries.
Result<std::string> encodeZip(const std::vector<ZipEntry>& entries);

}  // namespace q8c
