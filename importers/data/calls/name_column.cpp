#include "importers/data/calls/name_column.h"

#include <algorithm>
#include <filesystem>

namespace q8c {

namespace fs = std::filesystem;

FileNames::FileNames(const std::vector<std::string>& all) {
  for (const std::string& file : all) {
    const fs::path path = file;
    const std::string folder = path.parent_path().string();
    for (const fs::path& key : {path.filename(), path.stem()}) {
      std::optional<std::string>& known = folderOf_.emplace(key.string(), folder).first->second;
      if (known != folder) known.reset();
    }
  }
}

std::vector<FileNames::Key> FileNames::keysOf(const std::string& file) const {
  const fs::path path = file;
  const std::string bare = fs::path(path).replace_extension().string();
  std::vector<Key> keys{{file}, {bare}};
  for (const fs::path& key : {path.filename(), path.stem()}) {
    if (folderOf_.at(key.string())) keys.push_back({key.string()});
  }
  keys.insert(keys.end(), {{file, Key::Kind::EndOfPath}, {bare, Key::Kind::EndOfPath}});
  if (path.has_parent_path()) keys.push_back({path.begin()->string(), Key::Kind::Subfolder});
  return keys;
}

NameColumn::NameColumn(const std::vector<CsvRow>& rows, size_t column) {
  constexpr int kMostFolders = 16;
  for (size_t row = 0; row < rows.size(); ++row) {
    if (column >= rows[row].size() || rows[row][column].empty()) continue;
    std::string path = rows[row][column];
    std::replace(path.begin(), path.end(), '\\', '/');
    byName_[path].push_back(row);
    size_t slash = path.rfind('/');
    for (int folders = 0; folders <= kMostFolders && slash != std::string::npos; ++folders) {
      byEnding_[path.substr(slash + 1)].push_back(row);
      slash = slash == 0 ? std::string::npos : path.rfind('/', slash - 1);
    }
  }
}

NameColumn::Match NameColumn::find(const std::vector<FileNames::Key>& keys) const {
  for (const FileNames::Key& key : keys) {
    const auto& rows = key.kind == FileNames::Key::Kind::EndOfPath ? byEnding_ : byName_;
    if (const auto found = rows.find(key.text); found != rows.end())
      return {found->second, key.kind == FileNames::Key::Kind::Subfolder};
  }
  return {};
}

}  // namespace q8c
