#include "runtime/execution/schedule/schedule.h"

namespace q8c::schedule {
namespace {

/// A larger copy costs little beside its readers, and lets its source's memory go sooner.
constexpr int64_t kMostElements = 4096;

bool takesDensePart(const Schedule& schedule, const Task& task) {
  const auto* slice = task.op.as<SliceOp>();
  const auto* gather = task.op.as<GatherOp>();
  if (task.isFused || (slice == nullptr && gather == nullptr)) return false;
  const bool isOneRun =
      slice != nullptr ? slice->step == 1 : schedule.values[task.operands[1]].elements() == 1;
  const int64_t count = schedule.values[task.result].elements();
  return isOneRun && count > 0 && count <= kMostElements &&
         schedule.values[task.operands[0]].dims.product(
             0, slice != nullptr ? slice->axis : gather->axis) == 1;
}

}  // namespace

void readPartsInPlace(Schedule& schedule) {
  std::vector<bool> needsOwnMemory(schedule.values.size());
  for (const ValueId value : schedule.kept) needsOwnMemory[value] = true;
  for (const Task& task : schedule.tasks) {
    if (!task.isFused && task.op.is<UnaryOp, BinaryOp>()) continue;
    for (const ValueId operand : task.operands) needsOwnMemory[operand] = true;
  }
  for (Task& task : schedule.tasks)
    task.isPart = !needsOwnMemory[task.result] && takesDensePart(schedule, task);
}

const void* startOfPart(const Task& task, std::span<const TensorView> operands) {
  const TensorView& whole = operands[0];
  const auto* slice = task.op.as<SliceOp>();
  const int64_t axis = slice != nullptr ? slice->axis : task.op.as<GatherOp>()->axis;
  const int64_t index = slice != nullptr ? slice->start.value() : operands[1].values<int64_t>()[0];
  if (index < 0 || index >= whole.dims[axis]) return nullptr;
  return static_cast<const std::byte*>(whole.data) +
         index * whole.dims.product(axis + 1, whole.dims.rank()) * byteWidth(whole.dtype);
}

}  // namespace q8c::schedule
