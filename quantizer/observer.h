#pragma once

#include <memory>

#include "quantizer/spec.h"
#include "runtime/tensor.h"

namespace q8c {

/// Watches float tensors in constant memory and picks the range to quantize them to.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void observe(const TensorView& tensor) = 0;
  /// One range, or one per channel. Unbounded once an infinity or a NaN has been seen.
  [[nodiscard]] virtual std::vector<ValueRange> ranges() const = 0;
};

std::unique_ptr<Observer> makeObserver(const QuantSpec& spec);

}  // namespace q8c
