#include "compiler/evaluation/output_error.h"

#include <cmath>

namespace q8c {

inline void OutputError::addElement(double want, double got) {
  if (std::isfinite(want)) signal_ += want * want;
  if (want == got || (std::isnan(want) && std::isnan(got))) return;
  const double difference = std::isnan(want - got) ? INFINITY : std::abs(want - got);
  noise_ += difference * difference;
  largest_ = std::max(largest_, difference);
  ++different_;
}

void OutputError::add(const TensorView& expected, const TensorView& actual) {
  assert(expected.dtype == actual.dtype && expected.dims == actual.dims);
  isFloat_ = isFloat(expected.dtype);
  elements_ += expected.elements();
  withStorageType(expected.dtype, [&]<class T>(T) {
    const std::span<const T> wanted = expected.values<T>();
    const std::span<const T> got = actual.values<T>();
    for (size_t i = 0; i < wanted.size(); ++i) {
      addElement(static_cast<double>(wanted[i]), static_cast<double>(got[i]));
    }
  });
}

double OutputError::sqnrDb() const {
  return noise_ == 0 ? INFINITY : 10 * std::log10(signal_ / noise_);
}

std::string OutputError::describe() const {
  if (different_ == 0) return "identical";
  if (!isFloat_) return fmt::format("{} of {} values differ", different_, elements_);
  return fmt::format("SQNR {:.1f} dB, largest difference {:.3g}", sqnrDb(), largest_);
}

}  // namespace q8c
