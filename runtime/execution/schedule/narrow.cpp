#include <map>

#include "runtime/execution/schedule/schedule.h"

namespace q8c::schedule {
namespace {

/// Adjacent entries of one axis.
struct Part {
  int axis;
  int64_t start;
  int64_t count;

  [[nodiscard]] Part along(int other) const { return {other, start, count}; }
  auto operator<=>(const Part&) const = default;
};

/// Empty for the whole of a value.
using Need = std::optional<Part>;

/// A larger part would not repay copying it out of each operand.
Need needOfSlice(const SliceOp& slice, const Dims& operand) {
  const int64_t count = slice.count.value();
  if (count == 0 || 2 * count > operand[slice.axis] || (count > 1 && slice.step != 1)) return {};
  return Part{static_cast<int>(slice.axis), slice.start.value(), count};
}

/// What a task needs of each operand for a part of its result. Empty if it cannot compute a part.
std::vector<Need> needsFor(const Schedule& schedule, const Task& task, const Part& part) {
  const Dims& result = schedule.values[task.result].dims;
  const Dims& first = schedule.values[task.operands[0]].dims;
  std::vector<Need> needs(task.operands.size());
  if (const auto* permute = task.op.as<PermuteOp>())
    return {part.along(static_cast<int>(permute->order[part.axis]))};
  if (task.op.is<ReshapeOp>()) {
    for (int axis = 0; axis < first.rank(); ++axis) {
      if (first[axis] == result[part.axis] &&
          first.product(0, axis) == result.product(0, part.axis))
        return {part.along(axis)};
    }
    return {};
  }
  const bool attends = task.op.is<AttentionOp>() && part.axis == result.rank() - 2;
  if (attends || worksByElements(schedule, task)) {
    for (size_t i = 0; i < needs.size(); ++i) {
      if (attends && (i == 1 || i == 2)) continue;  // Each query needs all keys and values.
      const Dims& dims = schedule.values[task.operands[i]].dims;
      const int axis = part.axis - (result.rank() - dims.rank());
      if (axis >= 0 && dims[axis] > 1) needs[i] = part.along(axis);
    }
    return needs;
  }
  const int fromEnd = result.rank() - part.axis;
  if (fromEnd == 1 || !worksByRows(schedule, task)) return {};
  // A batch of matrices differs from row to row of any other axis.
  if (multipliesRows(task.op) && fromEnd > 2 && schedule.values[task.operands[1]].dims.rank() > 2)
    return {};
  needs[0] = part.along(first.rank() - fromEnd);
  return needs;
}

/// Goes from the outputs back, and finds the tasks of whose results all readers need the same part.
class Narrowing {
 public:
  explicit Narrowing(Schedule& schedule)
      : schedule_(schedule), isRead_(schedule.values.size()), needs_(schedule.values.size()) {
    for (const ValueId value : schedule.kept) read(value, {});
    for (auto task = schedule.tasks.rbegin(); task != schedule.tasks.rend(); ++task) {
      std::vector<Need> ofOperands;
      if (const auto* slice = task->op.as<SliceOp>()) {
        read(task->operands[0], needOfSlice(*slice, schedule.values[task->operands[0]].dims));
        continue;
      }
      if (needs_[task->result] && !task->operands.empty() &&
          schedule.values[task->result].elements() > 0)
        ofOperands = needsFor(schedule, *task, *needs_[task->result]);
      for (size_t i = 0; i < task->operands.size(); ++i)
        read(task->operands[i], ofOperands.empty() ? Need() : ofOperands[i]);
      if (!ofOperands.empty()) narrowed_[task->result] = std::move(ofOperands);
    }
  }

  void apply() {
    if (narrowed_.empty()) return;
    std::vector<Task> tasks = std::exchange(schedule_.tasks, {});
    schedule_.tasks.reserve(tasks.size());
    for (Task& task : tasks) {
      if (const auto found = narrowed_.find(task.result); found != narrowed_.end()) {
        const Part& part = *needs_[task.result];
        const int64_t whole =
            std::exchange(schedule_.values[task.result].dims[part.axis], part.count);
        schedule_.shares[task.steps[0]] =
            static_cast<double>(part.count) / static_cast<double>(whole);
        for (size_t i = 0; i < task.operands.size(); ++i) {
          if (const Need& need = found->second[i])
            task.operands[i] = partOf(task.operands[i], *need);
        }
      }
      if ((task.op.is<ReshapeOp>() && narrowed_.contains(task.result)) ||
          (task.op.is<SliceOp>() && narrowed_.contains(task.operands[0]))) {
        task.op = ReshapeOp{toShape(schedule_.values[task.result].dims)};
        task.kernel = nullptr;
      }
      schedule_.tasks.push_back(std::move(task));
    }
  }

 private:
  void read(ValueId value, const Need& need) {
    needs_[value] = !isRead_[value] || needs_[value] == need ? need : Need();
    isRead_[value] = true;
  }

  /// Adds a slice unless the value is just that part by now.
  ValueId partOf(ValueId value, const Part& part) {
    if (narrowed_.contains(value)) return value;
    const auto [found, isNew] = slices_.try_emplace({value, part});
    if (!isNew) return found->second;
    Dims dims = schedule_.values[value].dims;
    dims[part.axis] = part.count;
    return found->second =
               schedule_.addMovement(SliceOp{part.axis, part.start, part.count}, value, dims);
  }

  Schedule& schedule_;
  std::vector<bool> isRead_;
  std::vector<Need> needs_;
  /// For each result that is computed in part, what that needs of the operands.
  std::map<ValueId, std::vector<Need>> narrowed_;
  std::map<std::pair<ValueId, Part>, ValueId> slices_;
};

}  // namespace

void narrowToSlices(Schedule& schedule) {
  const auto slicesResult = [&](const Task& task) {
    return task.op.is<SliceOp>() && schedule.values[task.operands[0]].data == nullptr;
  };
  if (std::ranges::any_of(schedule.tasks, slicesResult)) Narrowing(schedule).apply();
}

}  // namespace q8c::schedule
