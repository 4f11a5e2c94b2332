#include <algorithm>
#include <numeric>

#include "runtime/execution/schedule/schedule.h"

namespace q8c::schedule {
namespace {

/// Sees through reshapes: which memory each value lies in, and until when that is needed.
class Memories {
 public:
  explicit Memories(const Schedule& schedule)
      : owners_(schedule.values.size()), lastReads_(schedule.values.size()) {
    std::iota(owners_.begin(), owners_.end(), 0);
    for (size_t index = 0; index < schedule.tasks.size(); ++index) {
      const Task& task = schedule.tasks[index];
      if (task.aliasesOperand()) owners_[task.result] = owners_[task.operands[0]];
      if (task.kernel == nullptr) continue;
      for (const ValueId operand : task.operands) lastReads_[owners_[operand]] = index;
    }
    for (const ValueId value : schedule.kept) lastReads_[owners_[value]] = SIZE_MAX;
  }

  [[nodiscard]] ValueId ownerOf(ValueId value) const { return owners_[value]; }

  /// Whether the task is the last to need its first operand, and needs it only as that.
  [[nodiscard]] bool mayOverwrite(const Task& task, size_t index) const {
    const ValueId owner = owners_[task.operands[0]];
    return lastReads_[owner] == index &&
           std::none_of(task.operands.begin() + 1, task.operands.end(),
                        [&](ValueId other) { return owners_[other] == owner; });
  }

 private:
  std::vector<ValueId> owners_;
  std::vector<size_t> lastReads_;
};

void markScatters(Schedule& schedule, std::span<const ValueId> nexts) {
  const Uses uses(schedule);
  const Memories memories(schedule);
  for (size_t state = 0; state < nexts.size(); ++state) {
    std::vector<size_t> scatters;
    ValueId value = memories.ownerOf(nexts[state]);
    while (const Task* task = uses.writerOf(value)) {
      const size_t index = task - schedule.tasks.data();
      if (!task->op.is<ScatterOp>() || !memories.mayOverwrite(*task, index)) break;
      scatters.push_back(index);
      value = memories.ownerOf(task->operands[0]);
    }
    if (value != schedule.states[state]) continue;
    for (const size_t index : scatters) schedule.tasks[index].writesInPlace = true;
  }
}

}  // namespace

void writeStatesInPlace(Schedule& schedule) {
  if (schedule.states.empty()) return;
  const size_t outputs = schedule.kept.size() - schedule.states.size();
  markScatters(schedule, std::span(schedule.kept).subspan(outputs));
  const Memories memories(schedule);
  std::map<ValueId, size_t> ownNext;
  for (const ValueId state : schedule.states) ownNext.emplace(state, outputs + ownNext.size());
  for (size_t index = 0; index < schedule.kept.size(); ++index) {
    ValueId& value = schedule.kept[index];
    const auto state = ownNext.find(memories.ownerOf(value));
    if (state == ownNext.end() || state->second == index) continue;
    const Dims dims = schedule.values[value].dims;
    value = schedule.addMovement(ExpandOp{toShape(dims)}, value, dims);
  }
}

}  // namespace q8c::schedule
