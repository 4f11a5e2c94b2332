#pragma once

#include "importers/data/calls/call_source.h"
#include "importers/data/calls/data_set.h"

namespace q8c {

/// A data set with the labels that go with each of its calls.
class LabelledData final : public CallSource {
 public:
  /// Without labels.
  explicit LabelledData(DataSet data) : data_(std::move(data)) {}
  /// `labelsPath` is an array or a table. If it is empty, the labels are the data's
  /// class subfolders, if it has any.
  static Result<LabelledData> open(DataSet data, const std::string& labelsPath);

  [[nodiscard]] bool hasLabels() const { return array_ || !ofFile_.empty(); }
  [[nodiscard]] const DataSet& data() const { return data_; }

  [[nodiscard]] Status forEachCall(const Signature& signature,
                                   FunctionRef<Status(const Item&)> visit) const override;

 private:
  Status readArray();
  Status readTable();
  /// For each file of the folder, and then for its end: how many predictions come before it.
  [[nodiscard]] Result<std::vector<int64_t>> countPredictions(const Signature& signature) const;
  /// The labels of a group's calls, one after another. `used` labels went to earlier groups.
  [[nodiscard]] Result<std::vector<int64_t>> labelsOf(size_t file, const CallGroup& group,
                                                      const std::vector<Dims>& predictions,
                                                      int64_t used) const;

  DataSet data_;
  std::string path_;
  /// Either a label for each prediction, or one for each file.
  std::optional<Tensor> array_;
  std::vector<int64_t> ofFile_;
  /// Counted only where an array of labels also covers files that are left out.
  mutable std::vector<int64_t> predictionsBefore_;
};

}  // namespace q8c
