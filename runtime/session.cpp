#include "runtime/session.h"

#include <cstring>

#include "runtime/arena_planner.h"
#include "runtime/kernels/kernel.h"

namespace q8c {
namespace {

Error inStep(const Listing::Step& step, const Error& error) {
  return error.within("node '" + step.name + "'");
}

}  // namespace

Session::Session(std::shared_ptr<const Program> program, int threads)
    : program_(std::move(program)), pool_(threads), outputs_(program_->listing().outputs.size()) {
  const Listing& listing = program_->listing();
  for (const Listing::State& state : listing.states) {
    const Tensor& initial = listing.constants[state.constant - listing.inputs.size()];
    states_.push_back({Tensor::copyOf(initial), Tensor(initial.dtype, initial.dims)});
  }
}

bool Session::isPlannedFor(std::span<const TensorView> inputs) const {
  const auto same = [](const TensorView& a, const TensorView& b) {
    return a.dtype == b.dtype && a.dims == b.dims;
  };
  return planned_ && inputs.size() == program_->listing().inputs.size() &&
         std::equal(inputs.begin(), inputs.end(), values_.begin(), same);
}

Status Session::plan(std::span<const TensorView> inputs) {
  const Listing& listing = program_->listing();
  planned_ = false;
  const Bindings bindings = Q8C_TRY(program_->signature().bind(inputs));
  values_.assign(inputs.begin(), inputs.end());
  values_.insert(values_.end(), listing.constants.begin(), listing.constants.end());
  steps_.clear();
  for (size_t index = 0; index < listing.steps.size(); ++index) {
    const Status status = planStep(index, bindings);
    if (!status.ok()) return inStep(listing.steps[index], status.error());
  }
  for (const auto& [constant, next] : listing.states) {
    if (values_[constant].type() != values_[next].type()) {
      return makeError("a state of {} cannot become {}", values_[constant].type().str(),
                       values_[next].type().str());
    }
  }
  Q8C_TRY(placeBuffers());
  planned_ = true;
  return {};
}

Status Session::planStep(size_t index, const Bindings& bindings) {
  const Listing::Step& step = program_->listing().steps[index];
  PlannedStep planned{step.op.bind(bindings), {}};
  std::vector<TensorType> types;
  for (const ValueId id : step.operands) {
    planned.inputs.push_back({values_[id].dtype, values_[id].dims});
    types.push_back(values_[id].type());
  }
  // With every size known, inference is the full check that lets kernels trust their operands.
  const TensorType type = Q8C_TRY(planned.op.infer(types));
  const TensorView result{type.dtype, type.exampleDims()};
  if (const Kernel* kernel = program_->kernels_[index].get(); kernel && result.elements() > 0) {
    planned.scratchBytes = kernel->scratchBytes(planned.inputs, result.dims, pool_.threads());
  }
  values_.push_back(result);
  steps_.push_back(std::move(planned));
  return {};
}

Status Session::placeBuffers() {
  const Listing& listing = program_->listing();
  const size_t firstResult = listing.firstResult();
  // Step i has its result in buffer 2i and its scratch in buffer 2i + 1.
  std::vector<Lifetime> buffers(2 * steps_.size());
  std::vector<Lifetime*> storageOf(values_.size());
  const auto keepUntil = [&](ValueId id, size_t step) {
    if (storageOf[id]) storageOf[id]->last = step;
  };
  for (size_t i = 0; i < steps_.size(); ++i) {
    const std::vector<ValueId>& operands = listing.steps[i].operands;
    for (const ValueId id : operands) keepUntil(id, i);
    const bool aliases = !program_->kernels_[i];
    buffers[2 * i] = {aliases ? 0 : values_[firstResult + i].bytes(), i, i};
    buffers[2 * i + 1] = {steps_[i].scratchBytes, i, i};
    storageOf[firstResult + i] = aliases ? storageOf[operands[0]] : &buffers[2 * i];
  }
  for (const Listing::Output& output : listing.outputs) keepUntil(output.value, steps_.size());
  for (const Listing::State& state : listing.states) keepUntil(state.next, steps_.size());

  const ArenaPlan plan = planArena(buffers);
  if (!arena_ || plan.bytes > arenaBytes_) {
    arena_.reset();
    try {
      arena_ = allocateAligned(plan.bytes);
    } catch (const std::bad_alloc&) {
      return makeError("these input sizes need {} MB of memory; use smaller batches",
                       plan.bytes / 1000000);
    }
    arenaBytes_ = plan.bytes;
  }
  for (size_t i = 0; i < steps_.size(); ++i) {
    steps_[i].result = arena_.get() + plan.offsets[2 * i];
    steps_[i].scratch = arena_.get() + plan.offsets[2 * i + 1];
  }
  return {};
}

Status Session::runStep(size_t index) {
  const Listing& listing = program_->listing();
  const std::vector<ValueId>& operands = listing.steps[index].operands;
  PlannedStep& step = steps_[index];
  for (size_t i = 0; i < operands.size(); ++i) step.inputs[i].data = values_[operands[i]].data;

  TensorView& result = values_[listing.firstResult() + index];
  const Kernel* kernel = program_->kernels_[index].get();
  result.data = kernel ? step.result : step.inputs[0].data;
  if (!kernel || result.elements() == 0) return {};
  return kernel->run({step.op, step.inputs, result.dims, step.result, step.scratch, pool_});
}

void Session::updateStates() {
  for (size_t i = 0; i < states_.size(); ++i) {
    const TensorView& next = values_[program_->listing().states[i].next];
    if (next.elements() > 0) std::memcpy(states_[i].spare.mutableData(), next.data, next.bytes());
    std::swap(states_[i].current, states_[i].spare);
  }
}

Result<std::span<const TensorView>> Session::run(std::span<const TensorView> inputs,
                                                 StepWatcher watch) {
  if (!isPlannedFor(inputs)) Q8C_TRY(plan(inputs));
  const Listing& listing = program_->listing();
  std::copy(inputs.begin(), inputs.end(), values_.begin());
  for (size_t i = 0; i < states_.size(); ++i)
    values_[listing.states[i].constant] = states_[i].current;
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Status status = runStep(index);
    if (!status.ok()) return inStep(listing.steps[index], status.error());
    if (watch) watch(index, values_[listing.firstResult() + index]);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i] = values_[listing.outputs[i].value];
  updateStates();
  return std::span<const TensorView>(outputs_);
}

}  // namespace q8c
