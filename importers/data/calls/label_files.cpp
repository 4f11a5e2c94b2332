#include "importers/data/calls/label_files.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "importers/data/formats/tensor_files.h"

namespace q8c {
namespace {

Result<Tensor> labelsIn(const Record& record) {
  const std::vector<NamedTensor>& arrays = record.arrays;
  for (const auto& [name, error] : record.unreadable) {
    if (arrays.empty() || isNameOfLabels(name)) return error;
  }
  if (arrays.size() == 1 && record.unreadable.empty()) return toLabels(arrays[0].tensor);
  const auto isNamed = [](const NamedTensor& array) {
    return isNameOfLabels(array.name) || array.name == "y";
  };
  if (std::count_if(arrays.begin(), arrays.end(), isNamed) == 1)
    return toLabels(std::find_if(arrays.begin(), arrays.end(), isNamed)->tensor);
  const bool isPair = arrays.size() == 2 && arrays[0].name == "arr_0" && arrays[1].name == "arr_1";
  if (isPair && (arrays[1].tensor.dims.rank() < arrays[0].tensor.dims.rank()))
    return toLabels(arrays[1].tensor);
  return makeError("holds {} arrays; save the labels alone, or call them 'labels'",
                   arrays.size() + record.unreadable.size());
}

}  // namespace

bool isNameOfLabels(std::string_view name) {
  std::string word;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0) word += static_cast<char>(std::tolower(letter));
  }
  for (const std::string_view stem : {"label", "class", "target", "category"}) {
    for (const std::string_view end : {"", "s", "es", "id", "ids", "idx", "index"}) {
      if (word.starts_with(stem) && word.substr(stem.size()) == end) return true;
    }
  }
  return false;
}

Result<Tensor> readLabelArray(const std::string& path) {
  const std::vector<Record> records = Q8C_TRY(readRecords(path, 1));
  if (records.size() == 1) return labelsIn(records[0]).within(path);
  std::vector<int64_t> all;
  int64_t lastAxis = 0;
  for (const Record& record : records) {
    const Tensor labels = Q8C_TRY(labelsIn(record).within(path));
    all.insert(all.end(), labels.values<int64_t>().begin(), labels.values<int64_t>().end());
    lastAxis = labels.dims.rank() > 0 ? labels.dims.back() : 1;
  }
  // Labels per token keep their last axis, by which they are recognized.
  const int64_t count = std::ssize(all);
  return Tensor::fromValues(
      lastAxis > 1 && count % lastAxis == 0 ? Dims{count / lastAxis, lastAxis} : Dims{count}, all);
}

Result<Tensor> toLabels(const TensorView& array) {
  Tensor labels(DType::Int64, array.dims);
  for (int64_t i = 0; i < array.elements(); ++i) {
    const double value = array.valueAt(i);
    if (value != std::floor(value) || std::abs(value) > kMaxElements) {
      return makeError("holds {:g}, which is not the index of a class", value);
    }
    labels.mutableValues<int64_t>()[i] = static_cast<int64_t>(value);
  }
  return labels;
}

}  // namespace q8c
