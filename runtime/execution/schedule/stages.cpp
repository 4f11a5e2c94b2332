#include "runtime/execution/schedule/stages.h"

#include "support/arena_planner.h"

namespace q8c::schedule {

Status Stage::run(std::span<TensorView> values, ThreadPool& pool, Alarms& alarms,
                  const InnerWatcher* inner, WorkTimes times) {
  if (siblings) siblings->run(values, scratch, pool, alarms);
  if (stripes) stripes->run(values, scratch, pool, alarms, times);
  if (siblings || stripes) return {};
  const Task& task = tasks[0];
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i].data = values[task.operands[i]].data;
  TensorView& result = values[task.result];
  if (task.aliasesOperand()) result.data = task.isPart ? startOfPart(task, inputs) : inputs[0].data;
  // The kernel of a part runs only to say what is wrong with its index.
  if (task.isPart && result.data != nullptr) return {};
  if (task.kernel == nullptr || result.elements() == 0) return {};
  return task.kernel->run({.op = task.op,
                           .inputs = inputs,
                           .resultDims = result.dims,
                           .result = const_cast<void*>(result.data),
                           .scratch = scratch,
                           .pool = pool,
                           .alarms = &alarms,
                           .inner = inner});
}

Stages::Stages(Schedule schedule, bool fuses) : schedule_(std::move(schedule)), fuses_(fuses) {
  if (fuses) {
    narrowToSlices(schedule_);
    attendThroughViews(schedule_);
    fusePlaneQuantizers(schedule_);
    hoistRowQuantizers(schedule_);
    fuseChains(schedule_);
    readPartsInPlace(schedule_);
  }
  writeStatesInPlace(schedule_);
  const Uses uses(schedule_);
  const std::span<const Task> tasks = schedule_.tasks;
  const bool seeksStripes = fuses && Stripes::mayHelp(schedule_);
  stages_.reserve(tasks.size());
  for (size_t first = 0; first < tasks.size(); first += stages_.back().tasks.size()) {
    Stage& stage = stages_.emplace_back();
    if (fuses) stage.siblings = Siblings::find(schedule_, first);
    if (seeksStripes && !stage.siblings) stage.stripes = Stripes::find(schedule_, uses, first);
    const size_t count = stage.siblings  ? stage.siblings->taskCount()
                         : stage.stripes ? stage.stripes->taskCount()
                                         : 1;
    stage.tasks = tasks.subspan(first, count);
    for (const Task& task : stage.tasks)
      stage.steps.insert(stage.steps.end(), task.steps.begin(), task.steps.end());
  }
  planBuffers();
}

size_t Stages::scratchBytesOf(Stage& stage) const {
  if (stage.siblings) return stage.siblings->scratchBytes(schedule_.threads);
  if (stage.stripes) return stage.stripes->scratchBytes(schedule_.threads);
  const Task& task = stage.tasks[0];
  stage.inputs.reserve(task.operands.size());
  for (const ValueId operand : task.operands)
    stage.inputs.push_back({schedule_.values[operand].dtype, schedule_.values[operand].dims});
  const Dims& dims = schedule_.values[task.result].dims;
  if (task.kernel == nullptr || dims.elements() == 0) return 0;
  return task.kernel->scratchBytes(stage.inputs, dims, schedule_.threads);
}

void Stages::planBuffers() {
  std::vector<Lifetime> buffers;
  stored_.reserve(schedule_.tasks.size());
  buffers.reserve(schedule_.tasks.size() + stages_.size());
  std::vector<std::optional<size_t>> bufferOf(schedule_.values.size());
  const auto keepUntil = [&](ValueId value, size_t stage) {
    if (bufferOf[value]) buffers[*bufferOf[value]].last = stage;
  };
  for (size_t index = 0; index < stages_.size(); ++index) {
    const Stage& stage = stages_[index];
    for (const Task& task : stage.tasks) {
      for (const ValueId operand : task.operands) keepUntil(operand, index);
      if (task.aliasesOperand()) {
        bufferOf[task.result] = bufferOf[task.operands[0]];
      } else if (!stage.stripes || stage.stripes->writesResult(&task - stage.tasks.data())) {
        bufferOf[task.result] = buffers.size();
        buffers.push_back({schedule_.values[task.result].bytes(), index, index});
        stored_.push_back(task.result);
      }
    }
  }
  for (const ValueId value : schedule_.kept) {
    keepUntil(value, stages_.size());
    const size_t bytes = schedule_.values[value].bytes();
    const bool fills = bufferOf[value] && buffers[*bufferOf[value]].bytes == bytes;
    bufferOfKept_.push_back(fills ? bufferOf[value] : std::nullopt);
  }
  for (size_t index = 0; index < stages_.size(); ++index)
    buffers.push_back({scratchBytesOf(stages_[index]), index, index});
  ArenaPlan plan = planArena(buffers);
  offsets_ = std::move(plan.offsets);
  arenaBytes_ = plan.bytes;
}

void Stages::placeIn(std::byte* arena) {
  auto offset = offsets_.begin();
  for (const ValueId value : stored_) schedule_.values[value].data = arena + *offset++;
  for (Stage& stage : stages_) stage.scratch = arena + *offset++;
}

void Stages::placeOutputs(std::byte* arena, std::span<const Buffer> buffers) {
  // From the last, so that the caller's buffer wins where an output is a next state too.
  for (size_t kept = bufferOfKept_.size(); kept-- > 0;) {
    if (const std::optional<size_t> buffer = bufferOfKept_[kept]) {
      schedule_.values[stored_[*buffer]].data =
          kept < buffers.size() ? buffers[kept].data : arena + offsets_[*buffer];
    }
  }
}

}  // namespace q8c::schedule
