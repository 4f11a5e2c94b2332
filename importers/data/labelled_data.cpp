#include "importers/data/labelled_data.h"

#include <algorithm>
#include <filesystem>

#include "importers/data/label_files.h"

namespace q8c {
namespace {

namespace fs = std::filesystem;

/// The labels by each ending of their paths, since those may start above the data's folder. An
/// ending that has several labels has none.
std::map<std::string, std::optional<int64_t>> byEndings(
    const std::map<std::string, int64_t>& table) {
  constexpr int kMostFolders = 16;
  std::map<std::string, std::optional<int64_t>> endings;
  for (const auto& [written, label] : table) {
    std::string path = "/" + written;
    std::replace(path.begin(), path.end(), '\\', '/');
    size_t slash = path.size();
    for (int folders = 0; folders <= kMostFolders && slash > 0; ++folders) {
      slash = path.rfind('/', slash - 1);
      std::optional<int64_t>& known = endings.emplace(path.substr(slash + 1), label).first->second;
      if (known != label) known.reset();
    }
  }
  return endings;
}

}  // namespace

Result<LabelledData> LabelledData::open(DataSet data, const std::string& labelsPath) {
  LabelledData labelled(std::move(data));
  labelled.path_ = labelsPath;
  const DataSet& set = labelled.data_;
  if (!labelsPath.empty()) {
    Q8C_TRY(isTensorFile(labelsPath) ? labelled.readArray() : labelled.readTable());
  } else if (!set.folder().classes.empty()) {
    for (size_t file = 0; file < set.files().size(); ++file) {
      labelled.ofFile_.push_back(set.folder().classOf[set.positionOf(file)]);
    }
  }
  return labelled;
}

Status LabelledData::readArray() {
  const Tensor array = Q8C_TRY(readLabelArray(path_));
  if (!data_.holdsImages()) {
    std::error_code ignored;
    if (data_.isFolder() && fs::equivalent(fs::absolute(path_).parent_path(),
                                           fs::path(data_.files()[0]).parent_path(), ignored))
      return makeError("{}: lies among the data, where it counts as a sample; move it out", path_);
    array_ = array;
    return {};
  }
  if (array.elements() != std::ssize(data_.folder().names)) {
    return makeError("{}: has labels of shape {}, but the images number {}", path_,
                     array.dims.str(), data_.folder().names.size());
  }
  for (size_t file = 0; file < data_.files().size(); ++file) {
    ofFile_.push_back(array.values<int64_t>()[data_.positionOf(file)]);
  }
  return {};
}

Status LabelledData::readTable() {
  const std::map<std::string, int64_t> table = Q8C_TRY(readLabelTable(path_));
  const std::map<std::string, std::optional<int64_t>> endings = byEndings(table);
  for (size_t file = 0; file < data_.files().size(); ++file) {
    const fs::path name = data_.relativePath(file);
    auto entry = table.end();
    for (const fs::path& key : {name, name.filename(), name.stem()}) {
      if (entry == table.end()) entry = table.find(key.string());
    }
    const auto ending = endings.find(name.string());
    if (entry == table.end() && (ending == endings.end() || !ending->second)) {
      return makeError("{}: has no line for {}{}; a line is name,index, and one name is '{}'",
                       path_, name.string(), ending == endings.end() ? "" : " alone",
                       table.begin()->first);
    }
    ofFile_.push_back(entry != table.end() ? entry->second : *ending->second);
  }
  return {};
}

Result<std::vector<int64_t>> LabelledData::labelsOf(size_t file, const CallGroup& group,
                                                    const std::vector<Dims>& predictions,
                                                    int64_t used) const {
  int64_t count = 0;
  for (const Dims& dims : predictions) count += dims.elements();
  const Dims& first = predictions[0];
  const bool perToken = first.product(1, first.rank()) > 1;
  if (data_.holdsImages()) {
    if (count != group.samples + group.padding) {
      return makeError("has one label, but a call makes {} predictions", first.str());
    }
    std::vector<int64_t> labels(count, -1);
    std::copy_n(&ofFile_[file], group.samples, labels.begin());
    return labels;
  }
  if (!array_) {
    if (!perToken) return std::vector<int64_t>(count, ofFile_[file]);
    return makeError("has one label, but a call makes {} predictions; give the labels as an .npy",
                     first.str());
  }
  const int64_t left = array_->elements() - used;
  const bool isLast = file + 1 == data_.files().size() && !data_.isLimited();
  // The count alone would miss this when only some samples are used.
  const bool lacksTokens = perToken && !data_.isFolder() &&
                           (array_->dims.rank() == 0 || array_->dims.back() != first.back());
  if (left < count || (isLast && left > count) || lacksTokens) {
    return makeError("{} has labels of shape {}, but the predictions number {} up to here{}", path_,
                     array_->dims.str(), used + count,
                     perToken ? ", in calls of " + first.str() : "");
  }
  const Labels labels = array_->values<int64_t>().subspan(used, count);
  return std::vector(labels.begin(), labels.end());
}

Status LabelledData::forEachCall(const Signature& signature,
                                 FunctionRef<Status(const Item&)> visit) const {
  int64_t used = 0;
  return data_.forEachFile(signature, [&](size_t file, const CallGroup& group) -> Status {
    std::vector<Dims> predictions;
    std::vector<int64_t> labels;
    if (hasLabels()) {
      int64_t classes = 0;
      for (const Call& call : group.calls) {
        const Predictions ofCall = Q8C_TRY(Predictions::of(call, signature));
        predictions.push_back(ofCall.dims);
        classes = std::max(classes, ofCall.classes);
      }
      labels = Q8C_TRY(labelsOf(file, group, predictions, used));
      Q8C_TRY(checkClasses(labels, classes));
      used += std::ssize(labels);
    }
    Labels left = labels;
    for (size_t call = 0; call < group.calls.size(); ++call) {
      const Labels ofCall = left.first(hasLabels() ? predictions[call].elements() : 0);
      left = left.subspan(ofCall.size());
      Status status =
          visit({group.calls[call], ofCall, data_.shareDone(file, call + 1, group), group});
      if (status.ok()) continue;
      if (group.calls.size() == 1) return status;
      return status.error().within(fmt::format("call {} of {}", call + 1, group.calls.size()));
    }
    return {};
  });
}

}  // namespace q8c
