#include "runtime/execution/executor.h"

#include <cstring>

#include "runtime/execution/bad_values.h"
#include "runtime/execution/buffer_checks.h"
#include "runtime/execution/flow/flow_runner.h"
#include "runtime/execution/schedule/stages.h"
#include "runtime/execution/sizing.h"
#include "runtime/vulkan/delegate.h"
#include "support/default_arithmetic.h"
#include "support/limits.h"
#include "support/memory.h"

namespace q8c {
namespace {

Error inStep(const Listing::Step& step, const Error& error) {
  return error.within("node '" + step.name + "'");
}

/// Enough for the lengths of a service that pads to a multiple, at well under a megabyte each.
constexpr size_t kKeptPlans = 32;
/// Up to this size an arena grows ahead of need, as growing by each token would fault all its pages
/// in again.
constexpr size_t kMostSpareBytes = size_t{64} << 20;

}  // namespace

Executor::Executor(std::shared_ptr<const Executable> program, std::shared_ptr<Shared> shared,
                   Clipping clipping)
    : program_(std::move(program)),
      shared_(std::move(shared)),
      clipping_(clipping),
      outputs_(program_->listing().outputs.size()),
      outputTypes_(outputs_.size()),
      states_(shared_->states.of(program_->listing())) {
  if (program_->flow_) flow_ = std::make_unique<flow::FlowRunner>(program_, shared_, clipping_);
}

void Executor::reset() { shared_->states.reset(); }

Executor::~Executor() {
  if (!program_->hasLostDevice()) return;
  for (std::unique_ptr<schedule::Stages>& plan : plans_) std::ignore = plan.release();
}

Status Executor::leaveLostDevice() {
  for (std::unique_ptr<schedule::Stages>& plan : plans_) std::ignore = plan.release();
  plans_.clear();
  program_ =
      Q8C_TRY(Executable::create(program_->listing(), {.isa = program_->isa_, .device = "cpu"}));
  if (flow_) flow_ = std::make_unique<flow::FlowRunner>(program_, shared_, clipping_);
  return {};
}

Result<Bindings> Executor::bind(std::span<const TensorView> inputs, const Ints& sizes) const {
  if (program_->block_ == nullptr) return program_->signature().bind(inputs);
  const Listing& listing = program_->listing();
  for (size_t i = 0; i < inputs.size(); ++i) {
    // Kernels were made for the sizes that the types fix.
    if (const Port& port = listing.inputs[i]; !mayBeEqual(port.type, inputs[i].type()))
      return makeError("node '{}' gives {}, not {}", port.name, inputs[i].type().str(),
                       port.type.str());
  }
  Bindings bindings;
  for (size_t i = 0; i < sizes.size(); ++i) bindings[listing.symbols[i].name] = sizes[i];
  return bindings;
}

Result<schedule::Schedule> Executor::scheduleFor(std::span<const TensorView> inputs,
                                                 const Ints& sizes) const {
  const Listing& listing = program_->listing();
  const flow::Block* block = program_->block_;
  const Bindings bindings = Q8C_TRY(bind(inputs, sizes));
  schedule::Schedule schedule{program_->isa_, shared_->pool.threads()};
  schedule.sizes = sizes;
  std::vector<TensorView>& values = schedule.values;
  // Rewrites add a few.
  values.reserve(listing.firstResult() + listing.steps.size() * 5 / 4);
  schedule.tasks.reserve(listing.steps.size());
  for (const TensorView& input : inputs) schedule.addValue(input.dtype, input.dims);
  values.insert(values.end(), listing.constants.begin(), listing.constants.end());
  Q8C_TRY(program_->sizing_->addTasks(listing, bindings, schedule));
  for (size_t index = 0; index < listing.steps.size(); ++index) {
    schedule::Task& task = schedule.tasks[index];
    task.kernel = program_->kernels_[index].get();
    task.needsWholeOperand =
        clipping_ == Clipping::Fails &&
        program_->method_->seesInputs_[block != nullptr ? block->steps[index] : index];
  }
  for (const Listing::Output& output : listing.outputs) schedule.kept.push_back(output.value);
  std::vector<flow::Variable> variables;
  if (block != nullptr) variables = block->overwritten;
  for (const Listing::State& state : listing.states)
    variables.push_back({state.constant, state.next});
  for (const auto& [value, next] : variables) {
    Q8C_TRY(checkNextValue(values[value], values[next]));
    values[value].data = nullptr;
    schedule.states.push_back(value);
    schedule.kept.push_back(next);
  }
  return schedule;
}

Status Executor::choosePlan(std::span<const TensorView> inputs, bool fuses, const Ints& sizes) {
  const auto found = std::ranges::find_if(plans_, [&](const auto& plan) {
    return plan->fuses() == fuses && inputs.size() == program_->listing().inputs.size() &&
           std::equal(inputs.begin(), inputs.end(), plan->values().begin(), haveOneType) &&
           plan->sizes() == sizes;
  });
  if (found != plans_.end()) {
    isPlaced_ = isPlaced_ && found == plans_.begin();
    std::rotate(plans_.begin(), found, found + 1);
    return {};
  }
  schedule::Schedule schedule = Q8C_TRY(withinLimits([&] { return scheduleFor(inputs, sizes); }));
  isPlaced_ = false;
  // A plan for a device holds memory there.
  if (plans_.size() == (program_->delegate_ ? 1 : kKeptPlans)) plans_.pop_back();
  if (program_->delegate_)
    Q8C_TRY(program_->delegate_->takeOver(program_->listing(), schedule, fuses));
  if (const flow::Block* block = program_->block_) {
    for (schedule::Task& task : schedule.tasks) {
      for (size_t& step : task.steps) step = block->steps[step];
    }
  }
  plans_.insert(plans_.begin(), std::make_unique<schedule::Stages>(std::move(schedule), fuses));
  return {};
}

Status Executor::placePlan() {
  const size_t bytes = plans_[0]->arenaBytes();
  if (!arena_ || bytes > arenaCapacity_) {
    arenaCapacity_ = bytes + (arena_ ? std::min(bytes, kMostSpareBytes) : 0);
    arena_.reset();
    try {
      arena_ = allocateAligned(arenaCapacity_);
    } catch (const std::bad_alloc&) {
      return makeError("these input sizes need {} MB of memory; use smaller batches",
                       bytes / 1000000);
    }
  }
  arenaBytes_ = std::max(arenaBytes_, bytes);
  plans_[0]->placeIn(arena_.get());
  isPlaced_ = true;
  return {};
}

double Executor::shareOf(size_t step) const {
  double share =
      !plans_.empty() && plans_[0]->shares().contains(step) ? plans_[0]->shares().at(step) : 1;
  if (!flow_) return share;
  for (const std::unique_ptr<Executor>& block : flow_->blocks()) share *= block->shareOf(step);
  return share;
}

size_t Executor::arenaBytes() const {
  size_t bytes = arenaBytes_;
  if (!flow_) return bytes;
  for (const std::unique_ptr<Executor>& block : flow_->blocks()) bytes += block->arenaBytes();
  return bytes;
}

std::span<const TensorView> Executor::secure(std::span<const TensorView> inputs) {
  inputs_.assign(inputs.begin(), inputs.end());
  std::vector<Tensor> copies;
  for (TensorView& input : inputs_) {
    // Its sizes are not checked yet, but a view of an output starts within it.
    const auto isIn = [&](const TensorView& own) {
      return overlap(input.data, 1, own.data, own.bytes());
    };
    if (!overlap(input.data, 1, arena_.get(), arena_ ? arenaCapacity_ : 0) &&
        std::none_of(copiedInputs_.begin(), copiedInputs_.end(), isIn))
      continue;
    if (!program_->signature().bind(inputs).ok()) break;
    input = copies.emplace_back(Tensor::copyOf(input));
  }
  copiedInputs_ = std::move(copies);
  return inputs_;
}

std::span<const TensorView> Executor::typesOfOutputs() {
  for (size_t i = 0; i < outputTypes_.size(); ++i)
    outputTypes_[i] = {plans_[0]->kept(i).dtype, plans_[0]->kept(i).dims};
  return outputTypes_;
}

Status Executor::runStage(schedule::Stage& stage, const Call& call) {
  const auto& [inputs, request, journal] = call;
  const Listing& listing = program_->method_->listing();
  const std::span<TensorView> values = plans_[0]->values();
  const schedule::Task& task = stage.tasks[0];
  if (task.writesInPlace && journal != nullptr)
    journal->save(values[task.operands[0]], values[task.operands[1]].values<int64_t>());
  Alarms alarms;
  const Status status = stage.run(values, shared_->pool, alarms, request.inner, request.times);
  if (!status.ok()) return inStep(listing.steps[stage.steps[0]], status.error());
  if (alarms.notFinite) return notFiniteError(listing, stage.steps, inputs);
  if (!alarms.clipping || !task.needsWholeOperand) return {};
  return checkClipping(listing, task.steps[0], values[task.operands[0]], inputs);
}

Status Executor::runPlan(const Call& call) {
  const Request& request = call.request;
  for (schedule::Stage& stage : plans_[0]->all()) {
    const bool isSeen = request.see && !stage.steps.empty();
    if (isSeen) shared_->runningStep = stage.steps[0];
    Q8C_TRY(runStage(stage, call));
    if (isSeen) request.see(stage.steps[0], plans_[0]->values()[stage.tasks[0].result]);
    if (request.watch) request.watch(stage.steps);
  }
  return {};
}

Result<std::span<const TensorView>> Executor::runBlock(std::span<const TensorView> inputs,
                                                       const Ints& sizes, const Call& call) {
  Q8C_TRY(choosePlan(inputs, !call.request.see, sizes));
  if (!isPlaced_) Q8C_TRY(placePlan());
  std::ranges::copy(inputs, plans_[0]->values().begin());
  Q8C_TRY(runPlan(call));
  deliver({});
  size_t kept = outputs_.size();
  for (const flow::Variable& variable : program_->block_->overwritten) {
    const TensorView& place = inputs[variable.value];
    const TensorView& next = plans_[0]->kept(kept++);
    if (next.data == place.data || next.elements() == 0) continue;
    if (call.journal != nullptr) call.journal->saveAll(place);
    std::memcpy(const_cast<void*>(place.data), next.data, next.bytes());
  }
  return std::span<const TensorView>(outputs_);
}

void Executor::deliver(std::span<const Buffer> buffers) {
  const auto copyUnlessThere = [](const TensorView& value, void* place) {
    if (value.data != place && value.elements() > 0) std::memcpy(place, value.data, value.bytes());
  };
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i] = plans_[0]->kept(i);
  for (size_t i = 0; i < buffers.size(); ++i) {
    // An input, a constant or another output has its place already.
    copyUnlessThere(outputs_[i], buffers[i].data);
    outputs_[i].data = buffers[i].data;
  }
  for (size_t i = 0; i < states_.size(); ++i)
    copyUnlessThere(plans_[0]->kept(outputs_.size() + i), states_[i]->mutableData());
}

Result<std::span<const TensorView>> Executor::runStages(std::span<const TensorView> inputs,
                                                        const Request& request) {
  const DefaultArithmetic arithmetic;
  if (program_->hasLostDevice()) Q8C_TRY(leaveLostDevice());
  if (flow_) return flow_->run(inputs, request);
  inputs = secure(inputs);
  Q8C_TRY(choosePlan(inputs, !request.see));
  if (!isPlaced_) Q8C_TRY(placePlan());
  Q8C_TRY(checkInputData(program_->signature(), inputs));
  if (request.outputs)
    Q8C_TRY(checkBuffers(program_->signature(), inputs, typesOfOutputs(), *request.outputs));
  const std::span<const Buffer> buffers = request.outputs.value_or(std::span<const Buffer>());
  schedule::Stages& plan = *plans_[0];
  plan.placeOutputs(arena_.get(), buffers);
  std::copy(inputs.begin(), inputs.end(), plan.values().begin());
  for (size_t i = 0; i < states_.size(); ++i)
    plan.values()[program_->listing().states[i].constant] = *states_[i];

  const Journal::UndoOnExit undo(journal_);
  Q8C_TRY(runPlan({inputs, request, &journal_}));
  journal_.forget();
  deliver(buffers);
  return std::span<const TensorView>(outputs_);
}

Result<std::span<const TensorView>> Executor::outputsFor(std::span<const TensorView> inputs) {
  const DefaultArithmetic arithmetic;
  if (program_->hasLostDevice()) Q8C_TRY(leaveLostDevice());
  if (flow_) return flow_->outputsFor(inputs);
  // The arena stays as it is, and the last run's outputs with it.
  Q8C_TRY(choosePlan(inputs, true));
  return typesOfOutputs();
}

Result<std::span<const TensorView>> Executor::runInto(std::span<const TensorView> inputs,
                                                      std::span<const Buffer> outputs,
                                                      StageWatcher watch) {
  return runStages(inputs, {.watch = watch, .outputs = outputs});
}

Result<std::span<const TensorView>> Executor::run(std::span<const TensorView> inputs,
                                                  StepWatcher watch, const InnerWatcher* inner) {
  return runStages(inputs, {.see = watch, .inner = watch ? inner : nullptr});
}

Result<std::span<const TensorView>> Executor::profile(std::span<const TensorView> inputs,
                                                      StageWatcher watch, WorkTimes times) {
  return runStages(inputs, {.watch = watch, .times = times});
}

}  // namespace q8c
