#include "compiler/evaluation/top1_accuracy.h"

namespace q8c {

std::vector<int64_t> predictedClasses(const TensorView& output) {
  std::vector<int64_t> classes;
  if (!isFloat(output.dtype)) {
    for (int64_t i = 0; i < output.elements(); ++i) {
      classes.push_back(static_cast<int64_t>(output.valueAt(i)));
    }
    return classes;
  }
  const int64_t width = output.dims.rank() > 0 ? output.dims.back() : 1;
  for (int64_t first = 0; first < output.elements(); first += width) {
    const std::span<const float> row = output.values<float>().subspan(first, width);
    classes.push_back(std::max_element(row.begin(), row.end()) - row.begin());
  }
  return classes;
}

void Top1Accuracy::add(const TensorView& output, Labels labels) {
  const std::vector<int64_t> classes = predictedClasses(output);
  assert(classes.size() == labels.size());
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] < 0) continue;
    ++total_;
    correct_ += classes[i] == labels[i] ? 1 : 0;
  }
}

double Top1Accuracy::share() const {
  return total_ == 0 ? 0 : static_cast<double>(correct_) / static_cast<double>(total_);
}

}  // namespace q8c
