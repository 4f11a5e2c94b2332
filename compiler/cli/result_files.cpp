#include "compiler/cli/result_files.h"

#include <filesystem>
#include <map>

#include "compiler/files/output_names.h"
#include "compiler/files/paths.h"
#include "importers/data/formats/tensor_files.h"
#include "importers/data/formats/zip_archive.h"

namespace q8c::cli {
namespace {

namespace fs = std::filesystem;

bool isResult(const fs::path& path) {
  if (path.extension() != ".npz") return false;
  const Result<SharedBytes> file = mapFile(path.string());
  if (!file.ok()) return false;
  const Result<ZipArchive> archive = ZipArchive::open(*file);
  return archive.ok() && !archive->names().empty() && archive->names()[0] == "output_0.npy";
}

/// Those in `input` are this run's data, as when one model's outputs feed the next.
std::vector<std::string> resultsBelow(const std::string& folder, const fs::path& input) {
  std::vector<std::string> results;
  std::error_code failure;
  std::error_code ignored;
  for (fs::recursive_directory_iterator
           entry(folder, fs::directory_options::skip_permission_denied, failure),
       end;
       !failure && entry != end; entry.increment(failure)) {
    if (isResult(entry->path()) && !fs::equivalent(entry->path().parent_path(), input, ignored))
      results.push_back(entry->path().string());
  }
  std::sort(results.begin(), results.end());
  return results;
}

}  // namespace

Result<ResultFiles> ResultFiles::plan(const DataSet& data, const std::string& output,
                                      const std::vector<std::string>& sources) {
  ResultFiles files;
  if (!data.isFolder()) {
    Q8C_TRY(checkOutputFile(output, ".npz", sources));
    files.paths_ = {output};
    return files;
  }
  Q8C_TRY(checkOutputPath(output, sources));
  if (!checkNamedAs(output, ".npz").ok()) {
    return makeError("{}: a folder of data gives a folder of .npz files; name it as one", output);
  }
  std::map<std::string, std::string> fileOf;
  for (const std::string& file : data.files()) {
    fs::path path = fs::path(output) / data.relativePath(files.paths_.size());
    files.paths_.push_back(path.replace_extension(".npz").string());
    const auto [other, isNew] = fileOf.try_emplace(files.paths_.back(), file);
    if (!isNew) {
      return makeError("{} and {} would both give {}; rename one", other->second, file,
                       other->first);
    }
  }
  Q8C_TRY(checkOverwritesNone(files.paths_, sources));
  files.earlier_ = resultsBelow(output, fs::path(data.files()[0]).parent_path());
  for (const std::string& earlier : files.earlier_) {
    if (fileOf.contains(earlier)) continue;
    return makeError(
        "{}: holds results of an earlier run that this one would not replace, such as {}; remove "
        "them, or choose another folder",
        output, earlier);
  }
  for (const std::string& path : files.paths_) {
    const std::string folder = fs::path(path).parent_path().string();
    std::error_code failure;
    fs::create_directories(folder, failure);
    if (failure) return makeError("{}: cannot create the folder: {}", folder, failure.message());
  }
  return files;
}

Status ResultFiles::write(size_t file, const Call& outputs) {
  std::vector<NamedTensor> arrays;
  for (const Tensor& output : outputs)
    arrays.push_back({fmt::format("output_{}", arrays.size()), output});
  Q8C_TRY(writeNpz(paths_[file], arrays));
  // This run may stop before it has replaced them all.
  for (const std::string& earlier : std::exchange(earlier_, {})) {
    std::error_code failure;
    if (earlier != paths_[file]) fs::remove(earlier, failure);
    if (failure) return makeError("{}: cannot replace it: {}", earlier, failure.message());
  }
  return {};
}

}  // namespace q8c::cli
