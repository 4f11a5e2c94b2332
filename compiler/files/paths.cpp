#include "compiler/files/paths.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "compiler/files/output_names.h"
#include "importers/data/calls/data_folder.h"
#include "support/files.h"

namespace q8c {
namespace {

namespace fs = std::filesystem;

fs::path resolve(const fs::path& path) {
  std::error_code ignored;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

bool replacesData(const std::string& output) {
  std::error_code ignored;
  return fs::exists(output, ignored) && isDataFile(resolve(output).string());
}

/// By where they lead.
std::map<fs::path, std::string> filesOf(const std::vector<std::string>& paths, bool listsFolders) {
  std::map<fs::path, std::string> files;
  for (const std::string& path : paths) {
    if (path.empty()) continue;
    files.emplace(resolve(path), path);
    if (!listsFolders) continue;
    const Result<DataFolder> folder = DataFolder::list(path);
    if (!folder.ok()) continue;
    for (const std::string& name : folder->names)
      files.emplace(resolve(fs::path(path) / name), fs::path(path) / name);
  }
  return files;
}

}  // namespace

Status checkOverwritesNone(const std::vector<std::string>& outputs,
                           const std::vector<std::string>& others) {
  const std::map<fs::path, std::string> files =
      filesOf(others, std::any_of(outputs.begin(), outputs.end(), replacesData));
  for (const std::string& output : outputs) {
    const fs::path target = resolve(output);
    auto other = files.find(target);
    if (other == files.end() && replacesData(output)) other = files.find(target.parent_path());
    if (other != files.end()) {
      return makeError("{}: writing here would overwrite {}; choose another name", output,
                       other->second);
    }
  }
  return {};
}

Status checkOutputPath(const std::string& output, const std::vector<std::string>& others) {
  if (output.empty()) return {};
  Q8C_TRY(checkOverwritesNone({output}, others));
  std::error_code ignored;
  if (!fs::is_directory(resolve(output).parent_path(), ignored)) {
    return makeError("{}: its folder does not exist; create it first", output);
  }
  return {};
}

Status checkOutputFile(const std::string& output, std::string_view suffix,
                       const std::vector<std::string>& others) {
  Q8C_TRY(checkOutputPath(output, others));
  Q8C_TRY(checkNamedAs(output, suffix));
  std::error_code ignored;
  if (fs::is_directory(output, ignored)) return makeError("{}: is a folder; name a file", output);
  return {};
}

}  // namespace q8c
