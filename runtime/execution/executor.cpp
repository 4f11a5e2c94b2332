#include "runtime/execution/executor.h"

#include <cstring>

#include "runtime/execution/bad_values.h"
#include "runtime/execution/buffer_checks.h"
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

/// Undoes the call's writes unless it has forgotten them, also if a watcher throws.
class UndoOnExit {
 public:
  explicit UndoOnExit(Journal& journal) : journal_(journal) {}
  ~UndoOnExit() { journal_.undo(); }
  UndoOnExit(const UndoOnExit&) = delete;
  UndoOnExit& operator=(const UndoOnExit&) = delete;

 private:
  Journal& journal_;
};

}  // namespace

Executor::Executor(std::shared_ptr<const Executable> program, std::shared_ptr<Shared> shared,
                   Clipping clipping)
    : program_(std::move(program)),
      shared_(std::move(shared)),
      clipping_(clipping),
      outputs_(program_->listing().outputs.size()),
      outputTypes_(outputs_.size()),
      states_(shared_->states.of(program_->listing())) {}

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
  return {};
}

Result<schedule::Schedule> Executor::scheduleFor(std::span<const TensorView> inputs) const {
  const Listing& listing = program_->listing();
  const Bindings bindings = Q8C_TRY(program_->signature().bind(inputs));
  schedule::Schedule schedule{program_->isa_, shared_->pool.threads()};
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
    task.needsWholeOperand = clipping_ == Clipping::Fails && program_->seesInputs_[index];
  }
  for (const Listing::Output& output : listing.outputs) schedule.kept.push_back(output.value);
  for (const auto& [constant, next, name, startsAtZero] : listing.states) {
    if (values[constant].type() != values[next].type()) {
      return makeError("a state of {} cannot become {}", values[constant].type().str(),
                       values[next].type().str());
    }
    values[constant].data = nullptr;
    schedule.states.push_back(constant);
    schedule.kept.push_back(next);
  }
  return schedule;
}

Status Executor::choosePlan(std::span<const TensorView> inputs, bool fuses) {
  if (program_->hasLostDevice()) Q8C_TRY(leaveLostDevice());
  const auto isSame = [](const TensorView& a, const TensorView& b) {
    return a.dtype == b.dtype && a.dims == b.dims;
  };
  const auto found = std::ranges::find_if(plans_, [&](const auto& plan) {
    return plan->fuses() == fuses && inputs.size() == program_->listing().inputs.size() &&
           std::equal(inputs.begin(), inputs.end(), plan->values().begin(), isSame);
  });
  if (found != plans_.end()) {
    isPlaced_ = isPlaced_ && found == plans_.begin();
    std::rotate(plans_.begin(), found, found + 1);
    return {};
  }
  schedule::Schedule schedule = Q8C_TRY(withinLimits([&] { return scheduleFor(inputs); }));
  isPlaced_ = false;
  // A plan for a device holds memory there.
  if (plans_.size() == (program_->delegate_ ? 1 : kKeptPlans)) plans_.pop_back();
  if (program_->delegate_)
    Q8C_TRY(program_->delegate_->takeOver(program_->listing(), schedule, fuses));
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
  return !plans_.empty() && plans_[0]->shares().contains(step) ? plans_[0]->shares().at(step) : 1;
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

Status Executor::runStage(schedule::Stage& stage, std::span<const TensorView> inputs,
                          const Request& request) {
  const Listing& listing = program_->listing();
  const std::span<TensorView> values = plans_[0]->values();
  const schedule::Task& task = stage.tasks[0];
  if (task.writesInPlace)
    journal_.save(values[task.operands[0]], values[task.operands[1]].values<int64_t>());
  Alarms alarms;
  const Status status = stage.run(values, shared_->pool, alarms, request.inner, request.times);
  if (!status.ok()) return inStep(listing.steps[stage.steps[0]], status.error());
  if (alarms.notFinite) return notFiniteError(listing, stage.steps, inputs);
  if (!alarms.clipping || !task.needsWholeOperand) return {};
  return checkClipping(listing, task.steps[0], values[task.operands[0]], inputs);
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
  inputs = secure(inputs);
  Q8C_TRY(choosePlan(inputs, request.fuses));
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

  const UndoOnExit undo(journal_);
  for (schedule::Stage& stage : plan.all()) {
    Q8C_TRY(runStage(stage, inputs, request));
    if (request.watch) request.watch(stage.steps);
  }
  journal_.forget();
  deliver(buffers);
  return std::span<const TensorView>(outputs_);
}

Result<std::span<const TensorView>> Executor::outputsFor(std::span<const TensorView> inputs) {
  const DefaultArithmetic arithmetic;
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
  if (!watch) return runStages(inputs, {});
  const auto watchStage = [&](std::span<const size_t> steps) {
    if (!steps.empty())
      watch(steps[0], plans_[0]->values()[program_->listing().firstResult() + steps[0]]);
  };
  return runStages(inputs, {.fuses = false, .watch = watchStage, .inner = inner});
}

Result<std::span<const TensorView>> Executor::profile(std::span<const TensorView> inputs,
                                                      StageWatcher watch, WorkTimes times) {
  return runStages(inputs, {.watch = watch, .times = times});
}

}  // namespace q8c
