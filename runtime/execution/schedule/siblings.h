#pragma once

#include "runtime/execution/schedule/schedule.h"

namespace q8c::schedule {

/// Runs dynamic matmuls of the same quantized rows, such as attention's three projections, as one
/// product whose columns are all of theirs.
class Siblings {
 public:
  /// Those from the task `first` on, if there are several.
  static std::optional<Siblings> find(const Schedule& schedule, size_t first);

  [[nodiscard]] size_t taskCount() const { return tasks_.size(); }
  [[nodiscard]] size_t scratchBytes(int threads) const { return threadBytes_ * threads; }

  void run(std::span<const TensorView> values, std::byte* scratch, ThreadPool& pool,
           Alarms& alarms) const;

 private:
  std::span<const Task> tasks_;
  size_t threadBytes_ = 0;
};

/// Whether it is a matmul of a row quantizer's result and constant weights.
bool readsQuantizedRows(const Schedule& schedule, const Task& task);

}  // namespace q8c::schedule
