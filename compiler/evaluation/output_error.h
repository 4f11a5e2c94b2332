#pragma once

#include <optional>
#include <string>

#include "q8c/runtime/tensor.h"

namespace q8c {

/// How far an output or a layer of a program is from the float model's, over any number of calls.
class OutputError {
 public:
  void add(const TensorView& expected, const TensorView& actual);

  [[nodiscard]] bool isEmpty() const { return elements_ == 0; }
  /// Signal to quantization noise; infinite when there is no noise.
  [[nodiscard]] double sqnrDb() const;
  /// Of all the elements as one vector. Absent for integers.
  [[nodiscard]] std::optional<double> cosine() const;
  /// The mean over the rows of the last axis. Absent for integers.
  [[nodiscard]] std::optional<double> rowCosine() const;
  /// The share of rows that are largest at the same place, or of integers that are equal. Absent
  /// for rows of one float.
  [[nodiscard]] std::optional<double> top1Agreement() const;
  /// The SQNR and the largest difference for floats, and the number that differ for integers.
  [[nodiscard]] std::string describe() const;

 private:
  [[nodiscard]] std::string describeValues() const;
  struct Products {
    double both = 0;
    double expected = 0;
    double actual = 0;

    [[nodiscard]] double cosine() const;
  };

  void addElement(double want, double got);
  void addRow(std::span<const float> expected, std::span<const float> actual);

  bool isFloat_ = true;
  double signal_ = 0;
  double noise_ = 0;
  double largest_ = 0;
  int64_t elements_ = 0;
  int64_t different_ = 0;
  int64_t resized_ = 0;
  Products products_;
  double rowCosines_ = 0;
  int64_t rows_ = 0;
  int64_t predictions_ = 0;
  int64_t agreeing_ = 0;
};

}  // namespace q8c
