#include "runtime/execution/executor.h"

#include <cstring>

#include "runtime/execution/bad_values.h"
#include "runtime/execution/buffer_checks.h"
#include "support/default_arithmetic.h"
#include "support/limits.h"
#include "support/memory.h"
#include "runtime/execution/schedule/stages.h"
#include "runtime/vulkan/delegate.h"

namespace q8c {
namespace {

Error inStep(const Listing::Step& step, const Error& error) {
  return error.within("node '" + step.name + "'");
}

}  // namespace

Executor::Executor(std::shared_ptr<const Executable> program, int threads, Clipping clipping)
    : program_(std::move(program)),
      pool_(threads),
      clipping_(clipping),
      outputs_(program_->listing().outputs.size()),
      outputTypes_(outputs_.size()) {
  reset();
}

void Executor::reset() {
  const Listing& listing = program_->listing();
  states_.clear();
  for (const Listing::State& state : listing.states) {
    const Tensor& initial = listing.constants[state.constant - listing.inputs.size()];
    states_.push_back({Tensor::copyOf(initial), Tensor(initial.dtype, initial.dims)});
  }
}

Executor::~Executor() {
  if (program_->hasLostDevice()) std::ignore = stages_.release();
}

Status Executor::leaveLostDevice() {
  std::ignore = stages_.release();
  program_ =
      Q8C_TRY(Executable::create(program_->listing(), {.isa = program_->isa_, .device = "cpu"}));
  return {};
}

bool Executor::isPlannedFor(std::span<const TensorView> inputs, bool fuses) const {
  const auto same = [](const TensorView& a, const TensorView& b) {
    return a.dtype == b.dtype && a.dims == b.dims;
  };
  return stages_ && fuses == fuses_ && inputs.size() == program_->listing().inputs.size() &&
         std::equal(inputs.begin(), inputs.end(), stages_->values().begin(), same);
}

Result<schedule::Schedule> Executor::scheduleFor(std::span<const TensorView> inputs) const {
  const Listing& listing = program_->listing();
  const Bindings bindings = Q8C_TRY(program_->signature().bind(inputs));
  schedule::Schedule schedule{program_->isa_, pool_.threads()};
  std::vector<TensorView>& values = schedule.values;
  for (const TensorView& input : inputs) schedule.addValue(input.dtype, input.dims);
  values.insert(values.end(), listing.constants.begin(), listing.constants.end());
  for (size_t index = 0; index < listing.steps.size(); ++index) {
    const Listing::Step& step = listing.steps[index];
    const Op op = bindings.empty() ? step.op : step.op.bind(bindings);
    std::vector<TensorType> types;
    types.reserve(step.operands.size());
    for (const ValueId id : step.operands) types.push_back(values[id].type());
    // With every size known, inference is the full check that lets kernels trust their operands.
    const Result<TensorType> type = op.infer(types);
    if (!type.ok()) return inStep(step, type.error());
    schedule.tasks.push_back({op,
                              program_->kernels_[index].get(),
                              step.operands,
                              schedule.addValue(type->dtype, type->exampleDims()),
                              {index}});
    schedule.tasks.back().needsWholeOperand =
        clipping_ == Clipping::Fails && program_->seesInputs_[index];
  }
  for (const Listing::Output& output : listing.outputs) schedule.kept.push_back(output.value);
  for (const auto& [constant, next] : listing.states) {
    if (values[constant].type() != values[next].type()) {
      return makeError("a state of {} cannot become {}", values[constant].type().str(),
                       values[next].type().str());
    }
    values[constant].data = nullptr;
    schedule.kept.push_back(next);
  }
  return schedule;
}

Status Executor::plan(std::span<const TensorView> inputs, bool fuses) {
  stages_.reset();
  schedule::Schedule schedule = Q8C_TRY(withinLimits([&] { return scheduleFor(inputs); }));
  if (program_->delegate_)
    Q8C_TRY(program_->delegate_->takeOver(program_->listing(), schedule, fuses));
  auto stages = std::make_unique<schedule::Stages>(std::move(schedule), fuses);
  if (!arena_ || stages->arenaBytes() > arenaBytes_) {
    arena_.reset();
    try {
      arena_ = allocateAligned(stages->arenaBytes());
    } catch (const std::bad_alloc&) {
      return makeError("these input sizes need {} MB of memory; use smaller batches",
                       stages->arenaBytes() / 1000000);
    }
    arenaBytes_ = stages->arenaBytes();
  }
  stages->placeIn(arena_.get());
  stages_ = std::move(stages);
  fuses_ = fuses;
  return {};
}

double Executor::shareOf(size_t step) const {
  return stages_ && stages_->shares().contains(step) ? stages_->shares().at(step) : 1;
}

void Executor::updateStates() {
  for (size_t i = 0; i < states_.size(); ++i) {
    const TensorView& next = stages_->values()[program_->listing().states[i].next];
    if (next.elements() > 0) std::memcpy(states_[i].spare.mutableData(), next.data, next.bytes());
    std::swap(states_[i].current, states_[i].spare);
  }
}

std::span<const TensorView> Executor::secure(std::span<const TensorView> inputs) {
  inputs_.assign(inputs.begin(), inputs.end());
  std::vector<Tensor> copies;
  for (TensorView& input : inputs_) {
    // Its sizes are not checked yet, but a view of an output starts within it.
    const auto isIn = [&](const TensorView& own) {
      return overlap(input.data, 1, own.data, own.bytes());
    };
    if (!overlap(input.data, 1, arena_.get(), arena_ ? arenaBytes_ : 0) &&
        std::none_of(copiedInputs_.begin(), copiedInputs_.end(), isIn) &&
        std::none_of(states_.begin(), states_.end(),
                     [&](const StateBuffers& state) { return isIn(state.spare); }))
      continue;
    if (!program_->signature().bind(inputs).ok()) break;
    input = copies.emplace_back(Tensor::copyOf(input));
  }
  copiedInputs_ = std::move(copies);
  return inputs_;
}

std::span<const TensorView> Executor::typesOfOutputs(std::span<const TensorView> values) {
  for (size_t i = 0; i < outputTypes_.size(); ++i) {
    const TensorView& value = values[program_->listing().outputs[i].value];
    outputTypes_[i] = {value.dtype, value.dims};
  }
  return outputTypes_;
}

Status Executor::runStage(schedule::Stage& stage, std::span<const TensorView> inputs) {
  const Listing& listing = program_->listing();
  Alarms alarms;
  const Status status = stage.run(stages_->values(), pool_, alarms);
  if (!status.ok()) return inStep(listing.steps[stage.steps[0]], status.error());
  if (alarms.notFinite) return notFiniteError(listing, stage.steps, inputs);
  const schedule::Task& task = stage.tasks[0];
  if (!alarms.clipping || !task.needsWholeOperand) return {};
  return checkClipping(listing, task.steps[0], stages_->values()[task.operands[0]], inputs);
}

Result<std::span<const TensorView>> Executor::runStages(
    std::span<const TensorView> inputs, bool fuses, StageWatcher watch,
    std::optional<std::span<const Buffer>> outputs) {
  const DefaultArithmetic arithmetic;
  if (program_->hasLostDevice()) Q8C_TRY(leaveLostDevice());
  inputs = secure(inputs);
  if (!isPlannedFor(inputs, fuses)) Q8C_TRY(plan(inputs, fuses));
  Q8C_TRY(checkInputData(program_->signature(), inputs));
  if (outputs)
    Q8C_TRY(
        checkBuffers(program_->signature(), inputs, typesOfOutputs(stages_->values()), *outputs));
  const std::span<const Buffer> buffers = outputs.value_or(std::span<const Buffer>());
  const Listing& listing = program_->listing();
  stages_->placeOutputs(arena_.get(), buffers);
  const std::span<TensorView> values = stages_->values();
  std::copy(inputs.begin(), inputs.end(), values.begin());
  for (size_t i = 0; i < states_.size(); ++i)
    values[listing.states[i].constant] = states_[i].current;
  for (schedule::Stage& stage : stages_->all()) {
    Q8C_TRY(runStage(stage, inputs));
    if (watch) watch(stage.steps);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i] = values[listing.outputs[i].value];
  for (size_t i = 0; i < buffers.size(); ++i) {
    // An input, a constant, a state or another output has its place already.
    if (outputs_[i].data != buffers[i].data && outputs_[i].elements() > 0)
      std::memcpy(buffers[i].data, outputs_[i].data, outputs_[i].bytes());
    outputs_[i].data = buffers[i].data;
  }
  updateStates();
  return std::span<const TensorView>(outputs_);
}

Result<std::span<const TensorView>> Executor::outputsFor(std::span<const TensorView> inputs) {
  if (isPlannedFor(inputs, true)) return typesOfOutputs(stages_->values());
  const DefaultArithmetic arithmetic;
  // Planning could free the last run's outputs.
  return typesOfOutputs(Q8C_TRY(withinLimits([&] { return scheduleFor(inputs); })).values);
}

Result<std::span<const TensorView>> Executor::runInto(std::span<const TensorView> inputs,
                                                      std::span<const Buffer> outputs,
                                                      StageWatcher watch) {
  return runStages(inputs, true, watch, outputs);
}

Result<std::span<const TensorView>> Executor::run(std::span<const TensorView> inputs,
                                                  StepWatcher watch) {
  if (!watch) return runStages(inputs, true, {});
  return runStages(inputs, false, [&](std::span<const size_t> steps) {
    watch(steps[0], stages_->values()[program_->listing().firstResult() + steps[0]]);
  });
}

Result<std::span<const TensorView>> Executor::profile(std::span<const TensorView> inputs,
                                                      StageWatcher watch) {
  return runStages(inputs, true, watch);
}

}  // namespace q8c
