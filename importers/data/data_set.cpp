#include "importers/data/data_set.h"

#include <filesystem>

#include "importers/data/image_calls.h"
#include "importers/data/tensor_files.h"

namespace q8c {

namespace fs = std::filesystem;

Result<DataSet> DataSet::open(const std::string& path, const DataLimits& limits) {
  Q8C_TRY(limits.images.check());
  DataSet data;
  data.limits_ = limits;
  std::error_code failure;
  data.isFolder_ = fs::is_directory(path, failure);
  if (failure) return makeError("{}: cannot read it: {}", path, failure.message());
  data.folder_ = {{fs::path(path).filename().string()}, isImageFile(path)};
  if (data.isFolder_) data.folder_ = Q8C_TRY(DataFolder::list(path));
  data.positions_ = data.folder_.choose(data.mostFiles());
  for (size_t file = 0; file < data.positions_.size(); ++file) {
    data.files_.push_back(data.isFolder_ ? (fs::path(path) / data.relativePath(file)).string()
                                         : path);
  }
  return data;
}

size_t DataSet::mostFiles() const {
  size_t most = folder_.names.size();
  if (limits_.maxFiles > 0) {
    const size_t perGroup = holdsImages() ? std::max<int64_t>(limits_.batch, 1) : 1;
    most = std::min(most, limits_.maxFiles * perGroup);
  }
  if (holdsImages() && limits_.maxSamples > 0) most = std::min<size_t>(most, limits_.maxSamples);
  return most;
}

Result<CallGroup> DataSet::read(size_t file, const Signature& signature,
                                const DataLimits& limits) const {
  if (holdsImages()) return readImageCall(std::span(files_).subspan(file), signature, limits);
  const auto isInput = [&](const std::string& name) {
    for (size_t i = 0; i < signature.inputs.size(); ++i) {
      if (name == signature.inputs[i].name || name == fmt::format("arr_{}", i)) return true;
    }
    return false;
  };
  return splitIntoCalls(Q8C_TRY(readTensors(files_[file], isInput)), signature, limits)
      .within(files_[file]);
}

Status DataSet::forEachFile(const Signature& signature,
                            FunctionRef<Status(size_t, const CallGroup&)> visit) const {
  DataLimits left = limits_;
  for (size_t file = 0; file < files_.size();) {
    const CallGroup group = Q8C_TRY(read(file, signature, left));
    Q8C_TRY(visit(file, group).within(files_[file]));
    file += filesIn(group);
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

Result<std::vector<Call>> DataSet::firstCalls(const Signature& signature, size_t count) const {
  std::vector<Call> calls;
  Q8C_TRY(forEachCall(signature, [&](const Call& call, double /*done*/) {
    if (calls.size() < count) calls.push_back(call);
    return Status();
  }));
  return calls;
}

double DataSet::shareDone(size_t file, size_t calls, const CallGroup& group) const {
  const double ofGroup =
      static_cast<double>(calls * filesIn(group)) / static_cast<double>(group.calls.size());
  return (static_cast<double>(file) + ofGroup) / static_cast<double>(files_.size());
}

}  // namespace q8c
