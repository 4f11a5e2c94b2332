#include "runtime/execution/schedule/siblings.h"

#include <numeric>

#include "runtime/kernels/work.h"
#include "runtime/platform/serial_pool.h"
#include "support/memory.h"

namespace q8c::schedule {
namespace {

class Operands {
 public:
  Operands(const Task& task, std::span<const TensorView> values) : count_(task.operands.size()) {
    for (size_t i = 0; i < count_; ++i) views_[i] = values[task.operands[i]];
  }
  [[nodiscard]] std::span<const TensorView> views() const { return {views_.data(), count_}; }

 private:
  std::array<TensorView, MatmulOp::kArity.max> views_;
  size_t count_;
};

}  // namespace

bool readsQuantizedRows(const Schedule& schedule, const Task& task) {
  const auto isConstant = [&](ValueId value) { return schedule.values[value].data != nullptr; };
  return task.op.is<DynamicQ8<MatmulOp>>() &&
         schedule.values[task.operands[0]].dtype == DType::Uint8 &&
         task.kernel->traits().weightBytes > 0 &&
         std::all_of(task.operands.begin() + 2, task.operands.end(), isConstant);
}

std::optional<Siblings> Siblings::find(const Schedule& schedule, size_t first) {
  const std::span<const Task> tasks = std::span(schedule.tasks).subspan(first);
  Siblings siblings;
  for (const Task& task : tasks) {
    if (!readsQuantizedRows(schedule, task) || task.operands[0] != tasks[0].operands[0]) break;
    siblings.tasks_ = tasks.first(siblings.tasks_.size() + 1);
    const size_t bytes = task.kernel->scratchBytes(Operands(task, schedule.values).views(),
                                                   schedule.values[task.result].dims, 1);
    siblings.threadBytes_ = std::max(siblings.threadBytes_, alignUp(bytes));
  }
  return siblings.taskCount() > 1 ? std::optional(siblings) : std::nullopt;
}

void Siblings::run(std::span<const TensorView> values, std::byte* scratch, ThreadPool& pool,
                   Alarms& alarms) const {
  const int64_t count = std::ssize(tasks_);
  const auto isAsWide = [&](const Task& task) {
    return values[task.result].dims == values[tasks_[0].result].dims;
  };
  // Unless they are alike, each thread takes a part of every product.
  const bool areAlike = std::all_of(tasks_.begin(), tasks_.end(), isAsWide);
  const int64_t parts = pool.threads() / (areAlike ? std::gcd<int64_t>(count, pool.threads()) : 1);
  const int64_t elements =
      values[tasks_[0].operands[0]].elements() + values[tasks_[0].operands[1]].elements();
  kernels::forEachItem(pool, count * parts, elements, [&](int64_t item, int thread) {
    const Task& task = tasks_[item % count];
    const TensorView& result = values[task.result];
    [[maybe_unused]] const Status status =
        task.kernel->run({.op = task.op,
                          .inputs = Operands(task, values).views(),
                          .resultDims = result.dims,
                          .result = const_cast<void*>(result.data),
                          .scratch = scratch + thread * threadBytes_,
                          .pool = serialPool(),
                          .part = item / count,
                          .parts = parts,
                          .alarms = &alarms});
    assert(status.ok());
  });
}

}  // namespace q8c::schedule
