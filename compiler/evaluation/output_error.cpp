#include "compiler/evaluation/output_error.h"

#include <algorithm>
#include <cmath>

#include "compiler/evaluation/varying_outputs.h"

namespace q8c {

inline void OutputError::addElement(double want, double got) {
  if (std::isfinite(want)) signal_ += want * want;
  if (want == got || (std::isnan(want) && std::isnan(got))) return;
  const double difference = std::isnan(want - got) ? INFINITY : std::abs(want - got);
  noise_ += difference * difference;
  largest_ = std::max(largest_, difference);
  ++different_;
}

double OutputError::Products::cosine() const {
  if (expected == 0 && actual == 0) return 1;
  const double ratio = both / (std::sqrt(expected) * std::sqrt(actual));
  return std::isfinite(ratio) ? std::clamp(ratio, -1.0, 1.0) : 0;
}

void OutputError::addRow(std::span<const float> expected, std::span<const float> actual) {
  Products row;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double want = expected[i];
    const double got = actual[i];
    addElement(want, got);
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
  if (expected.size() < 2) return;
  const auto topOf = [](std::span<const float> x) {
    return std::ranges::max_element(x) - x.begin();
  };
  ++predictions_;
  agreeing_ += topOf(expected) == topOf(actual) ? 1 : 0;
}

void OutputError::add(const TensorView& expected, const TensorView& actual) {
  assert(expected.dtype == actual.dtype);
  if (expected.dims != actual.dims) {
    ++resized_;
    return add(expected, closestRows(expected, actual));
  }
  isFloat_ = isFloat(expected.dtype);
  const int64_t count = expected.elements();
  elements_ += count;
  if (!isFloat_) {
    for (int64_t i = 0; i < count; ++i) addElement(expected.valueAt(i), actual.valueAt(i));
    predictions_ = elements_;
    agreeing_ = elements_ - different_;
    return;
  }
  const int64_t width = expected.dims.rank() > 0 ? expected.dims.back() : 1;
  for (int64_t first = 0; first < count; first += width) {
    addRow(expected.values<float>().subspan(first, width),
           actual.values<float>().subspan(first, width));
  }
}

std::optional<double> OutputError::cosine() const {
  return rows_ > 0 ? std::optional(products_.cosine()) : std::nullopt;
}

std::optional<double> OutputError::rowCosine() const {
  return rows_ > 0 ? std::optional(rowCosines_ / static_cast<double>(rows_)) : std::nullopt;
}

std::optional<double> OutputError::top1Agreement() const {
  if (predictions_ == 0) return std::nullopt;
  return static_cast<double>(agreeing_) / static_cast<double>(predictions_);
}

double OutputError::sqnrDb() const {
  return noise_ == 0 ? INFINITY : 10 * std::log10(signal_ / noise_);
}

std::string OutputError::describe() const {
  if (resized_ == 0) return describeValues();
  return fmt::format("its size differs in {} of the calls; by closest rows, {}", resized_,
                     describeValues());
}

std::string OutputError::describeValues() const {
  if (different_ == 0) return "identical";
  if (!isFloat_) return fmt::format("{} of {} values differ", different_, elements_);
  return fmt::format("SQNR {:.1f} dB, largest difference {:.3g}", sqnrDb(), largest_);
}

}  // namespace q8c
