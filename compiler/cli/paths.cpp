#include "compiler/cli/paths.h"

#include <filesystem>
#include <set>

#include "importers/data/data_set.h"

namespace q8c::cli {

namespace fs = std::filesystem;

Status checkOutputPath(const std::string& output, const std::vector<std::string>& others) {
  if (output.empty()) return {};
  std::error_code ignored;
  const auto resolve = [&](const std::string& path) {
    const fs::path resolved = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
    return resolved.has_filename() ? resolved : resolved.parent_path();
  };
  const fs::path target = resolve(output);
  const bool replacesData = fs::exists(target, ignored) && isDataFile(target.string());
  for (const std::string& other : others) {
    if (other.empty()) continue;
    if (resolve(other) == target || (replacesData && resolve(other) == target.parent_path())) {
      return makeError("{}: writing here would overwrite {}; choose another name", output, other);
    }
  }
  if (!fs::is_directory(target.parent_path(), ignored)) {
    return makeError("{}: its folder does not exist; create it first", output);
  }
  return {};
}

Status checkOutputFile(const std::string& output, std::string_view suffix,
                       const std::vector<std::string>& others) {
  static const std::set<std::string> kFormats{".dot",  ".html", ".json", ".npy", ".npz",
                                              ".onnx", ".pt2",  ".pte",  ".q8p", ".safetensors"};
  Q8C_TRY(checkOutputPath(output, others));
  if (suffixOf(output) != suffix && kFormats.contains(suffixOf(output))) {
    return makeError("{}: this is written only as {}; name it so", output, suffix);
  }
  std::error_code ignored;
  if (fs::is_directory(output, ignored)) return makeError("{}: is a folder; name a file", output);
  return {};
}

}  // namespace q8c::cli
