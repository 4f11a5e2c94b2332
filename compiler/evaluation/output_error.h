#pragma once

#include <string>

#include "q8c/runtime/tensor.h"

namespace q8c {

/// How far one output of a program is from the float model's, over any number of calls.
class OutputError {
 public:
  void add(const TensorView& expected, const TensorView& actual);

  [[nodiscard]] bool isEmpty() const { return elements_ == 0; }
  /// Signal to quantization noise; infinite when there is no noise.
  [[nodiscard]] double sqnrDb() const;
  /// The SQNR and the largest difference for floats, and the number that differ for integers.
  [[nodiscard]] std::string describe() const;

 private:
  void addElement(double want, double got);

  bool isFloat_ = true;
  double signal_ = 0;
  double noise_ = 0;
  double largest_ = 0;
  int64_t elements_ = 0;
  int64_t different_ = 0;
};

}  // namespace q8c
