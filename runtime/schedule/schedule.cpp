#include "runtime/schedule/schedule.h"

namespace q8c::schedule {

ValueId Schedule::addValue(DType dtype, const Dims& dims) {
  values.push_back({dtype, dims});
  return static_cast<ValueId>(values.size() - 1);
}

const Kernel* Schedule::addKernel(std::unique_ptr<Kernel> kernel) {
  return kernels.emplace_back(std::move(kernel)).get();
}

void Schedule::drop(std::vector<bool> isDone) {
  std::vector<bool> isRead(values.size());
  for (const ValueId value : kept) isRead[value] = true;
  for (size_t index = tasks.size(); index-- > 0;) {
    const Task& task = tasks[index];
    if (task.op.is<ReshapeOp, PermuteOp, SliceOp, ExpandOp>() && !isRead[task.result])
      isDone[index] = true;
    if (isDone[index]) continue;
    for (const ValueId operand : task.operands) isRead[operand] = true;
  }
  std::vector<Task> remaining;
  for (size_t index = 0; index < tasks.size(); ++index) {
    if (!isDone[index]) remaining.push_back(std::move(tasks[index]));
  }
  tasks = std::move(remaining);
}

Uses::Uses(const Schedule& schedule) : uses_(schedule.values.size()) {
  const auto read = [&](ValueId value, const Task* reader) {
    uses_[value].lastReader = reader;
    ++uses_[value].reads;
  };
  for (const Task& task : schedule.tasks) {
    uses_[task.result].writer = &task;
    for (const ValueId operand : task.operands) read(operand, &task);
  }
  for (const ValueId value : schedule.kept) read(value, nullptr);
}

}  // namespace q8c::schedule
