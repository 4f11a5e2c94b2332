#pragma once

#include "quantizer/observer.h"

namespace q8c {

/// PT2E's HistogramObserver: clips the tails for as long as that lowers the squared error. Its
/// bins follow the running extremes, so the result depends on the order of the samples.
class HistogramObserver final : public Observer {
 public:
  void observe(const TensorView& tensor) override;
  [[nodiscard]] std::vector<ValueRange> ranges() const override;

 private:
  static constexpr int kBins = 2048;

  void rebin(ValueRange wider);
  /// The squared error of quantizing to bins [first, last], in units of a bin's width.
  [[nodiscard]] double errorOfKeeping(int first, int last) const;

  ValueRange extremes_;
  std::vector<double> counts_ = std::vector<double>(kBins);
};

}  // namespace q8c
