#include "runtime/vulkan/recording.h"

#include <cstring>

#include "support/memory.h"

namespace q8c::vulkan {
namespace {

/// Inputs arrive before the first dispatch, and outputs leave after the last.
ArenaPlan placeBuffers(const Plan& plan) {
  // In these units, the planner's alignment is that of a binding.
  constexpr int64_t kUnit = kBindingAlignment / kAlignment;
  std::vector<Lifetime> lives;
  lives.reserve(plan.bufferBytes.size());
  for (const int64_t bytes : plan.bufferBytes)
    lives.push_back({static_cast<size_t>(roomFor(bytes) / kUnit), SIZE_MAX, 0});
  size_t time = 0;
  const auto touch = [&](const Placed& value) {
    if (value.constant) return;
    lives[value.buffer].first = std::min(lives[value.buffer].first, time);
    lives[value.buffer].last = time;
  };
  for (const Placed& input : plan.inputs) touch(input);
  for (const Dispatch& call : plan.dispatches) {
    touch(call.result);
    for (const Placed& operand : call.operands) touch(operand);
    ++time;
  }
  for (const Placed& output : plan.outputs) touch(output);
  for (Lifetime& life : lives) life.first = std::min(life.first, life.last);
  ArenaPlan arena = planArena(lives);
  for (size_t& offset : arena.offsets) offset *= kUnit;
  arena.bytes *= kUnit;
  return arena;
}

}  // namespace

PlacedPlan::PlacedPlan(Plan unplaced) : plan(std::move(unplaced)), arena(placeBuffers(plan)) {
  const auto stage = [&](const Placed& value) {
    const int64_t bytes = value.view.elements() * static_cast<int64_t>(byteWidth(value.view.dtype));
    return Staged{std::exchange(stagedBytes, stagedBytes + roomFor(bytes)), bytes};
  };
  for (const Placed& input : plan.inputs) inputs.push_back(stage(input));
  for (const Placed& output : plan.outputs) outputs.push_back(stage(output));
}

Result<std::shared_ptr<const Workspace>> Workspace::create(Device& device,
                                                           std::span<const PlacedPlan> plans) {
  int64_t arenaBytes = 0;
  int64_t stagedBytes = 0;
  for (const PlacedPlan& placed : plans) {
    for (const int64_t bytes : placed.plan.bufferBytes) Q8C_TRY(checkBindable(device, bytes));
    arenaBytes = std::max(arenaBytes, static_cast<int64_t>(placed.arena.bytes));
    stagedBytes = std::max(stagedBytes, placed.stagedBytes);
  }
  const auto workspace = std::make_shared<Workspace>();
  workspace->arena = Q8C_TRY(Buffer::create(device, arenaBytes, Buffer::Place::Device));
  workspace->staging = Q8C_TRY(Buffer::create(device, stagedBytes, Buffer::Place::Host));
  return std::shared_ptr<const Workspace>(workspace);
}

Result<std::unique_ptr<Recording>> Recording::create(
    Device& device, const Constants& constants, const PlacedPlan& placed,
    const std::shared_ptr<const Workspace>& workspace) {
  const Plan& plan = placed.plan;
  std::unique_ptr<Recording> self(new Recording(device));
  self->workspace_ = workspace;
  self->inputs_ = placed.inputs;
  self->outputs_ = placed.outputs;
  // Each dispatch has two: its parameters and its table.
  for (const Dispatch& call : plan.dispatches) {
    Q8C_TRY(self->parameters_.add(std::as_bytes(std::span(&call.params, 1))));
    Q8C_TRY(self->parameters_.add(std::as_bytes(std::span(call.table))));
  }
  Q8C_TRY(self->parameters_.flush());

  const auto locate = [&](const Placed& value) {
    if (value.constant) return constants.uploads[constants.indices.at(*value.constant)];
    return workspace->arena->piece(static_cast<int64_t>(placed.arena.offsets[value.buffer]),
                                   plan.bufferBytes[value.buffer]);
  };

  self->commands_ = Q8C_TRY(Commands::begin(device, plan.dispatches.size()));
  Commands& commands = *self->commands_;
  for (size_t i = 0; i < plan.inputs.size(); ++i) {
    const auto [offset, bytes] = self->inputs_[i];
    commands.copy(workspace->staging->piece(offset, bytes), locate(plan.inputs[i]), bytes);
  }
  for (size_t i = 0; i < plan.dispatches.size(); ++i) {
    const Dispatch& call = plan.dispatches[i];
    const Commands::Bindings bindings{self->parameters_[2 * i], locate(call.result),
                                      locate(call.operands.front()), locate(call.operands.back()),
                                      self->parameters_[2 * i + 1]};
    Q8C_TRY(commands.dispatch(call, bindings).within("node '" + call.name + "'"));
  }
  for (size_t i = 0; i < plan.outputs.size(); ++i) {
    const auto [offset, bytes] = self->outputs_[i];
    commands.copy(locate(plan.outputs[i]), workspace->staging->piece(offset, bytes), bytes);
  }
  Q8C_TRY(commands.end());
  return self;
}

Status Recording::run(std::span<const TensorView> inputs) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].bytes > 0)
      std::memcpy(workspace_->staging->data() + inputs_[i].offset, inputs[i].data,
                  inputs_[i].bytes);
  }
  return commands_->run();
}

void Recording::readOutput(size_t index, void* to) const {
  std::memcpy(to, workspace_->staging->data() + outputs_[index].offset, outputs_[index].bytes);
}

}  // namespace q8c::vulkan
