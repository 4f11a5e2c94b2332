#pragma once

#include "importers/data/calls/call_source.h"

namespace q8c {

/// The first largest entry of each row of the last axis. An output of integers holds its classes
/// already.
std::vector<int64_t> predictedClasses(const TensorView& output);

/// The share of predictions that equal their label, over any number of calls.
class Top1Accuracy {
 public:
  /// Takes a call's first output. Negative labels do not count.
  void add(const TensorView& output, Labels labels);

  [[nodiscard]] int64_t correct() const { return correct_; }
  [[nodiscard]] int64_t total() const { return total_; }
  /// From 0 to 1.
  [[nodiscard]] double share() const;

 private:
  int64_t correct_ = 0;
  int64_t total_ = 0;
};

}  // namespace q8c
