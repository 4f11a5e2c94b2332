#include "compiler/cli/paths.h"

#include <filesystem>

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
  for (const std::string& other : others) {
    if (!other.empty() && resolve(other) == target) {
      return makeError("{}: writing here would overwrite {}; choose another name", output, other);
    }
  }
  if (!fs::is_directory(target.parent_path(), ignored)) {
    return makeError("{}: its folder does not exist; create it first", output);
  }
  return {};
}

}  // namespace q8c::cli
