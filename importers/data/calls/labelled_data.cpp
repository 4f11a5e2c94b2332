#include "importers/data/calls/labelled_data.h"

#include <algorithm>
#include <filesystem>

#include "importers/data/calls/label_files.h"
#include "importers/data/calls/label_table.h"
#include "importers/data/formats/text_file.h"

namespace q8c {

namespace fs = std::filesystem;

Result<LabelledData> LabelledData::open(DataSet data, const std::string& labelsPath) {
  LabelledData labelled(std::move(data));
  labelled.path_ = labelsPath;
  const DataSet& set = labelled.data_;
  if (!labelsPath.empty()) {
    Q8C_TRY(isTensorFile(labelsPath) ? labelled.readArray() : labelled.readTable());
  } else if (!set.folder().classes.empty()) {
    Q8C_TRY(set.folder().checkClassOrder().within(set.path()));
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
  const SharedBytes table = Q8C_TRY(readText(path_));
  std::vector<std::string> files(data_.files().size());
  for (size_t file = 0; file < files.size(); ++file) files[file] = data_.relativePath(file);
  ofFile_ = Q8C_TRY(labelsFromTable(table.bytes, files, data_.folder().names).within(path_));
  return {};
}

Result<std::vector<int64_t>> LabelledData::countPredictions(const Signature& signature) const {
  std::vector<int64_t> before{0};
  Q8C_TRY(data_.withAllFiles().forEachFile(
      signature, [&](size_t /*file*/, const CallGroup& group) -> Status {
        before.push_back(before.back());
        for (size_t call = 0; call < group.calls.size(); ++call) {
          const Predictions predictions = Q8C_TRY(Predictions::of(group.calls[call], signature));
          before.back() += group.ofSamples(call, predictions.dims.elements());
        }
        return {};
      }));
  if (before.back() == array_->elements()) return before;
  return makeError("{}: has labels of shape {}, but the predictions number {}", path_,
                   array_->dims.str(), before.back());
}

Result<std::vector<int64_t>> LabelledData::labelsOf(size_t file, const CallGroup& group,
                                                    const std::vector<Dims>& predictions,
                                                    int64_t used) const {
  int64_t count = 0;
  for (size_t call = 0; call < predictions.size(); ++call)
    count += group.ofSamples(call, predictions[call].elements());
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
  const bool isLast = file + 1 == data_.folder().names.size() && !data_.isLimited();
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
  const bool skipsFiles = !data_.isLimited() && data_.files().size() < data_.folder().names.size();
  if (array_ && skipsFiles && predictionsBefore_.empty())
    predictionsBefore_ = Q8C_TRY(countPredictions(signature));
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
      if (!predictionsBefore_.empty()) used = predictionsBefore_[data_.positionOf(file)];
      labels = Q8C_TRY(labelsOf(file, group, predictions, used));
      Q8C_TRY(checkClasses(labels, classes));
      used += std::ssize(labels);
    }
    Labels left = labels;
    for (size_t call = 0; call < group.calls.size(); ++call) {
      const Labels ofCall =
          left.first(hasLabels() ? group.ofSamples(call, predictions[call].elements()) : 0);
      left = left.subspan(ofCall.size());
      Status status = visit({group.calls[call], ofCall, data_.shareDone(file, call + 1, group),
                             group, data_.files()[file], call});
      if (status.ok()) continue;
      if (group.calls.size() == 1) return status;
      return status.error().within(fmt::format("call {} of {}", call + 1, group.calls.size()));
    }
    return {};
  });
}

}  // namespace q8c
