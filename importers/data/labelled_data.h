#pragma once

#include "importers/data/data_set.h"

namespace q8c {

/// A class for each prediction, that is for each row of the first output's last axis, or for each
/// of its elements if it holds integers. A negative label marks a prediction that does not count.
using Labels = std::span<const int64_t>;

/// A data set with the labels that go with each of its calls.
class LabelledData {
 public:
  struct Item {
    const Call& inputs;
    /// Empty unless the data has labels.
    Labels labels;
    /// The share of the data that has been visited once this call is.
    double done;
    const CallGroup& group;
  };

  /// Without labels.
  explicit LabelledData(DataSet data) : data_(std::move(data)) {}
  /// `labelsPath` is an array or a `name,index` CSV file. If it is empty, the labels are the data's
  /// class subfolders, if it has any.
  static Result<LabelledData> open(DataSet data, const std::string& labelsPath);

  [[nodiscard]] bool hasLabels() const { return array_ || !ofFile_.empty(); }
  [[nodiscard]] const DataSet& data() const { return data_; }

  /// Fails if the labels do not go with the first output's predictions.
  [[nodiscard]] Status forEachCall(const Signature& signature,
                                   FunctionRef<Status(const Item&)> visit) const;

 private:
  Status readArray();
  Status readTable();
  /// The labels of a group's calls, one after another. `used` labels went to earlier groups.
  [[nodiscard]] Result<std::vector<int64_t>> labelsOf(size_t file, const CallGroup& group,
                                                      const std::vector<Dims>& predictions,
                                                      int64_t used) const;

  DataSet data_;
  std::string path_;
  /// Either a label for each prediction, or one for each file.
  std::optional<Tensor> array_;
  std::vector<int64_t> ofFile_;
};

}  // namespace q8c
