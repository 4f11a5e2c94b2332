#include "importers/data/calls/data_set.h"

#include <filesystem>

#include "importers/data/calls/record_calls.h"
#include "importers/data/images/image_calls.h"
#include "support/messages/option_names.h"
#include "support/text.h"

namespace q8c {

namespace fs = std::filesystem;

Result<DataSet> DataSet::open(const std::string& path, const DataLimits& limits, Warn warn) {
  Q8C_TRY(limits.images.check());
  DataSet data;
  data.path_ = path;
  data.limits_ = limits;
  data.warn_ = std::move(warn);
  std::error_code failure;
  data.isFolder_ = fs::is_directory(path, failure);
  if (failure) return makeError("{}: cannot read it: {}", path, failure.message());
  data.folder_ = {{fs::path(path).filename().string()}, isImageFile(path)};
  if (data.isFolder_) data.folder_ = Q8C_TRY(DataFolder::list(path));
  for (const std::string& notice : data.folder_.notices) {
    if (data.warn_) data.warn_(fmt::format("{}: {}", path, notice));
  }
  data.chooseFiles(data.mostFiles());
  return data;
}

DataSet DataSet::withAllFiles() const {
  DataSet all = *this;
  all.warn_ = {};
  all.chooseFiles(folder_.names.size());
  return all;
}

void DataSet::chooseFiles(size_t count) {
  positions_ = folder_.choose(count, limits_.sampling.spreads);
  files_.clear();
  for (size_t file = 0; file < positions_.size(); ++file)
    files_.push_back(isFolder_ ? (fs::path(path_) / relativePath(file)).string() : path_);
}

size_t DataSet::mostFiles() const {
  size_t most = folder_.names.size();
  if (limits_.maxFiles > 0) {
    const size_t perGroup = holdsImages() ? std::max<int64_t>(limits_.batch, 1) : 1;
    most = std::min(most, limits_.maxFiles * perGroup);
  }
  // Every file holds a sample at least.
  if ((holdsImages() || limits_.sampling.spreads) && limits_.maxSamples > 0)
    most = std::min<size_t>(most, limits_.maxSamples);
  return most;
}

Result<CallGroup> DataSet::read(size_t file, const Signature& signature,
                                const DataLimits& limits) const {
  if (holdsImages()) return readImageCall(std::span(files_).subspan(file), signature, limits);
  const std::string& path = files_[file];
  const std::vector<Record> records = Q8C_TRY(readRecords(path, signature.inputs.size()));
  CallGroup group = Q8C_TRY(splitIntoCalls(records, signature, limits).within(path));
  std::vector<std::string> unused;
  for (const Record& record : records) {
    for (const std::string& name : unusedArraysOf(record, signature)) {
      if (unusedArrays_.insert(name).second) unused.push_back(name);
    }
  }
  if (warn_ && !unused.empty()) {
    constexpr size_t kMostNamed = 8;
    if (unused.size() > kMostNamed) {
      unused[kMostNamed] = fmt::format("and {} more", unused.size() - kMostNamed);
      unused.resize(kMostNamed + 1);
    }
    warn_(
        withOptions("{}: no input takes [{}], which is passed over; samples belong in one array, "
                    "and labels matter only where accuracy is measured, in `labels`",
                    path, joinWithCommas(unused)));
  }
  return group;
}

Status DataSet::forEachFile(const Signature& signature,
                            FunctionRef<Status(size_t, const CallGroup&)> visit) const {
  DataLimits left = limits_;
  for (size_t file = 0; file < files_.size();) {
    const CallGroup group = Q8C_TRY(read(file, signature, left));
    Q8C_TRY(visit(file, group).within(files_[file]));
    file += filesIn(group);
    if (limits_.maxSamples == 0 || limits_.feedsPool()) continue;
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
