#pragma once

#include <optional>

#include "q8c/runtime/tensor.h"

namespace q8c {

/// How alike one output of a program and the float model's are, over any number of calls.
class Similarity {
 public:
  void add(const TensorView& expected, const TensorView& actual);

  /// Of all the elements as one vector. Absent for integers.
  [[nodiscard]] std::optional<double> cosine() const;
  /// The mean over the rows of the last axis. Absent for integers.
  [[nodiscard]] std::optional<double> rowCosine() const;
  /// The share of rows that are largest at the same place, or of integers that are equal. Absent
  /// for rows of one float.
  [[nodiscard]] std::optional<double> top1Agreement() const;

 private:
  struct Products {
    double both = 0;
    double expected = 0;
    double actual = 0;

    [[nodiscard]] double cosine() const;
  };

  void addRow(std::span<const float> expected, std::span<const float> actual);

  Products products_;
  double rowCosines_ = 0;
  int64_t rows_ = 0;
  int64_t predictions_ = 0;
  int64_t agreeing_ = 0;
};

}  // namespace q8c
