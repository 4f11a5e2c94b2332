#include "compiler/similarity.h"

#include <cmath>

#include "compiler/evaluation/top1_accuracy.h"

namespace q8c {

double Similarity::Products::cosine() const {
  if (expected == 0 && actual == 0) return 1;
  const double ratio = both / (std::sqrt(expected) * std::sqrt(actual));
  return std::isfinite(ratio) ? std::clamp(ratio, -1.0, 1.0) : 0;
}

void Similarity::addRow(std::span<const float> expected, std::span<const float> actual) {
  Products row;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double want = expected[i];
    const double got = actual[i];
    // A mask's infinities have no direction.
    if (!std::isfinite(want) && (want == got || (std::isnan(want) && std::isnan(got)))) continue;
    row.both += want * got;
    row.expected += want * want;
    row.actual += got * got;
  }
  products_.both += row.both;
  products_.expected += row.expected;
  products_.actual += row.actual;
  rowCosines_ += row.cosine();
  ++rows_;
}

void Similarity::add(const TensorView& expected, const TensorView& actual) {
  assert(expected.dtype == actual.dtype && expected.dims == actual.dims);
  if (isFloat(expected.dtype)) {
    const int64_t width = expected.dims.rank() > 0 ? expected.dims.back() : 1;
    for (int64_t first = 0; first < expected.elements(); first += width) {
      addRow(expected.values<float>().subspan(first, width),
             actual.values<float>().subspan(first, width));
    }
    if (width < 2) return;
  }
  const std::vector<int64_t> wanted = predictedClasses(expected);
  const std::vector<int64_t> got = predictedClasses(actual);
  predictions_ += std::ssize(wanted);
  for (size_t i = 0; i < wanted.size(); ++i) agreeing_ += wanted[i] == got[i] ? 1 : 0;
}

std::optional<double> Similarity::cosine() const {
  return rows_ > 0 ? std::optional(products_.cosine()) : std::nullopt;
}

std::optional<double> Similarity::rowCosine() const {
  return rows_ > 0 ? std::optional(rowCosines_ / static_cast<double>(rows_)) : std::nullopt;
}

std::optional<double> Similarity::top1Agreement() const {
  if (predictions_ == 0) return std::nullopt;
  return static_cast<double>(agreeing_) / static_cast<double>(predictions_);
}

}  // namespace q8c
