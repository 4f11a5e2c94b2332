#include "importers/data/data_set.h"

#include <filesystem>

#include "importers/data/tensor_files.h"

namespace q8c {

bool isTensorFile(const std::string& path) {
  const std::string suffix = suffixOf(path);
  return suffix == ".npy" || suffix == ".npz" || suffix == ".safetensors";
}

bool isDataFile(const std::string& path) {
  return !std::filesystem::path(path).filename().string().starts_with('.') && isTensorFile(path);
}

Result<DataSet> DataSet::open(const std::string& path, const DataLimits& limits) {
  DataSet data;
  data.limits_ = limits;
  std::error_code failure;
  data.isFolder_ = std::filesystem::is_directory(path, failure);
  if (failure) return makeError("{}: cannot read it: {}", path, failure.message());
  if (!data.isFolder_) {
    data.files_ = {path};
    return data;
  }
  for (std::filesystem::directory_iterator entry(path, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    if (isDataFile(entry->path().string())) data.files_.push_back(entry->path().string());
  }
  if (failure) return makeError("{}: cannot list it: {}", path, failure.message());
  if (data.files_.empty()) return makeError("{}: holds no .npy, .npz or .safetensors file", path);
  std::sort(data.files_.begin(), data.files_.end());
  if (limits.maxFiles > 0) data.files_.resize(std::min(data.files_.size(), limits.maxFiles));
  return data;
}

std::string DataSet::relativePath(size_t file) const {
  return std::filesystem::path(files_[file]).filename().string();
}

Status DataSet::forEachFile(const Signature& signature,
                            FunctionRef<Status(size_t, const CallGroup&)> visit) const {
  DataLimits left = limits_;
  for (size_t file = 0; file < files_.size(); ++file) {
    const std::vector<NamedTensor> arrays = Q8C_TRY(readTensors(files_[file]));
    const CallGroup group = Q8C_TRY(splitIntoCalls(arrays, signature, left).within(files_[file]));
    Q8C_TRY(visit(file, group).within(files_[file]));
    if (limits_.maxSamples == 0) continue;
    left.maxSamples -= group.samples;
    if (left.maxSamples <= 0) break;
  }
  return {};
}

Status DataSet::forEachCall(const Signature& signature,
                            FunctionRef<Status(const Call&, double)> visit) const {
  return forEachFile(signature, [&](size_t file, const CallGroup& group) -> Status {
    for (size_t call = 0; call < group.calls.size(); ++call) {
      Q8C_TRY(visit(group.calls[call], shareDone(file, call + 1, group)));
    }
    return {};
  });
}

double DataSet::shareDone(size_t file, size_t calls, const CallGroup& group) const {
  const double ofFile = static_cast<double>(calls) / static_cast<double>(group.calls.size());
  return (static_cast<double>(file) + ofFile) / static_cast<double>(files_.size());
}

}  // namespace q8c
