#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "importers/data/formats/csv_rows.h"

namespace q8c {

/// The ways in which a table may name the files of a folder, from the most exact to the least.
class FileNames {
 public:
  struct Key {
    enum class Kind : uint8_t { Name, EndOfPath, Subfolder };

    std::string text;
    Kind kind = Kind::Name;
  };

  /// Paths below the folder.
  explicit FileNames(const std::vector<std::string>& all);

  /// A name or stem that occurs in several subfolders is no key.
  [[nodiscard]] std::vector<Key> keysOf(const std::string& file) const;

 private:
  /// By name and by stem: the one subfolder that has it, or none if there are several.
  std::map<std::string, std::optional<std::string>> folderOf_;
};

/// Finds the rows whose cell in one column names a file.
class NameColumn {
 public:
  NameColumn(const std::vector<CsvRow>& rows, size_t column);

  struct Match {
    std::vector<size_t> rows{};
    bool isBySubfolder = false;
  };

  /// For the first key that has any rows.
  [[nodiscard]] Match find(const std::vector<FileNames::Key>& keys) const;

 private:
  std::map<std::string, std::vector<size_t>> byName_;
  std::map<std::string, std::vector<size_t>> byEnding_;
};

}  // namespace q8c
