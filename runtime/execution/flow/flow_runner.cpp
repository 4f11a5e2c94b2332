#include "runtime/execution/flow/flow_runner.h"

#include <cstring>

#include "runtime/execution/buffer_checks.h"
#include "support/limits.h"
#include "support/memory.h"

namespace q8c::flow {
namespace {

void copyElements(const TensorView& value, const void* place) {
  if (value.elements() > 0) std::memcpy(const_cast<void*>(place), value.data, value.bytes());
}

bool isTrue(const TensorView& flag) { return flag.values<uint8_t>()[0] != 0; }

}  // namespace

TensorView FlowRunner::Room::make(DType dtype, const Dims& dims) {
  const size_t bytes = TensorView{dtype, dims}.bytes();
  if (!bytes_ || bytes > capacity_) {
    bytes_.reset();
    bytes_ = allocateAligned(bytes);
    capacity_ = bytes;
  }
  return {dtype, dims, bytes_.get()};
}

TensorView FlowRunner::Room::copy(const TensorView& value) {
  const TensorView place = make(value.dtype, value.dims);
  copyElements(value, place.data);
  return place;
}

bool FlowRunner::Room::holds(const void* data) const {
  return bytes_ && overlap(data, 1, bytes_.get(), capacity_);
}

FlowRunner::FlowRunner(const std::shared_ptr<const Executable>& program,
                       const std::shared_ptr<Executor::Shared>& shared, Clipping clipping)
    : program_(*program),
      listing_(program->listing()),
      flow_(*program->flow_),
      shared_(*shared),
      states_(shared->states.of(listing_)),
      values_(flow_.types.size()),
      copiedInputs_(listing_.inputs.size()),
      outputRooms_(listing_.outputs.size()),
      outputs_(listing_.outputs.size()),
      outputTypes_(listing_.outputs.size()) {
  for (const std::unique_ptr<Executable>& block : program->blocks_)
    blocks_.push_back(std::make_unique<Executor>(
        std::shared_ptr<const Executable>(program, block.get()), shared, clipping));
  std::ranges::copy(listing_.constants, values_.begin() + std::ssize(listing_.inputs));
}

void FlowRunner::define(size_t step, const TensorView& value) {
  values_[resultOf(step)] = value;
  if (request_->see) request_->see(step, value);
}

Error FlowRunner::errorIn(size_t step, const Error& error) const {
  return error.within("node '" + listing_.steps[step].name + "'");
}

Status FlowRunner::bindSizes(std::span<const TensorView> inputs) {
  isBound_ = isBound_ && std::ranges::equal(
                             inputs, std::span(values_).first(listing_.inputs.size()), haveOneType);
  if (!isBound_) sizes_ = Q8C_TRY(program_.signature().bind(inputs));
  isBound_ = true;
  std::ranges::copy(inputs, values_.begin());
  return {};
}

Result<std::span<const TensorView>> FlowRunner::outputsFor(std::span<const TensorView> inputs) {
  const Bindings sizes = Q8C_TRY(program_.signature().bind(inputs));
  for (size_t i = 0; i < outputTypes_.size(); ++i) {
    const Port& port = program_.signature().outputs[i];
    const TensorType type = port.type.bind(sizes);
    if (!type.isStatic())
      return makeError("the size of output '{}' depends on the data, so only a run can tell it",
                       port.name);
    Q8C_TRY(type.check());
    outputTypes_[i] = {type.dtype, type.exampleDims()};
  }
  return std::span<const TensorView>(outputTypes_);
}

Result<std::span<const TensorView>> FlowRunner::run(std::span<const TensorView> inputs,
                                                    const Executor::Request& request) {
  Q8C_TRY(bindSizes(inputs));
  Q8C_TRY(checkInputData(program_.signature(), inputs));
  request_ = &request;
  const Journal::UndoOnExit undo(journal_);
  Q8C_TRY(withinLimits([&] { return runCall(); }));
  journal_.forget();
  return std::span<const TensorView>(outputs_);
}

Status FlowRunner::runCall() {
  for (size_t i = 0; i < copiedInputs_.size(); ++i) {
    const auto holdsIt = [&](const Room& room) { return room.holds(values_[i].data); };
    if (std::ranges::any_of(outputRooms_, holdsIt)) values_[i] = copiedInputs_[i].copy(values_[i]);
  }
  for (size_t i = 0; i < states_.size(); ++i) values_[listing_.states[i].constant] = *states_[i];
  Q8C_TRY(runInstructions(flow_.main));
  Q8C_TRY(holdNextValues(flow_.main));
  Q8C_TRY(deliver());
  takeNextValues(flow_.main);
  return {};
}

Status FlowRunner::deliver() {
  for (size_t i = 0; i < outputs_.size(); ++i) outputTypes_[i] = values_[listing_.outputs[i].value];
  const std::optional<std::span<const Buffer>>& buffers = request_->outputs;
  if (buffers)
    Q8C_TRY(checkBuffers(program_.signature(), std::span(values_).first(listing_.inputs.size()),
                         outputTypes_, *buffers));
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const TensorView& value = outputTypes_[i];
    outputs_[i] = buffers ? TensorView{value.dtype, value.dims, (*buffers)[i].data}
                          : outputRooms_[i].make(value.dtype, value.dims);
    copyElements(value, outputs_[i].data);
  }
  return {};
}

Status FlowRunner::runInstructions(const Routine& routine) {
  for (const Instruction& instruction : routine.instructions) {
    if (instruction.block) {
      Q8C_TRY(runBlock(*instruction.block, &routine == &flow_.main));
      continue;
    }
    const Op& op = listing_.steps[instruction.step].op;
    Q8C_TRY(op.is<SizeOp>()   ? findSize(instruction.step)
            : op.is<CondOp>() ? runCond(instruction)
                              : runLoop(instruction));
  }
  return {};
}

Status FlowRunner::runBlock(size_t index, bool isInMain) {
  const Block& block = flow_.blocks[index];
  const Listing& own = program_.blocks_[index]->listing();
  blockInputs_.clear();
  for (const ValueId input : block.inputs) blockInputs_.push_back(values_[input]);
  blockSizes_.clear();
  for (const Symbol& symbol : own.symbols) blockSizes_.push_back(sizes_.at(symbol.name));
  const Executor::Call call{std::span(values_).first(listing_.inputs.size()), *request_,
                            isInMain ? &journal_ : nullptr};
  const std::span<const TensorView> results =
      Q8C_TRY(blocks_[index]->runBlock(blockInputs_, blockSizes_, call));
  for (size_t i = 0; i < results.size(); ++i) values_[block.outputs[i]] = results[i];
  for (const Variable& variable : block.overwritten)
    values_[resultOf(block.steps[variable.next - own.firstResult()])] =
        blockInputs_[variable.value];
  return {};
}

Status FlowRunner::findSize(size_t step) {
  const Size& symbol = listing_.steps[step].op.as<SizeOp>()->symbol;
  const int64_t value = operandOf(step, 0).values<int64_t>()[0];
  if (const Size::Range range = symbol.range(); value < range.min || value > range.max)
    return errorIn(step, makeError("it makes a size of {}, which must be {}", value,
                                   detail::describeRange(range)));
  sizes_[symbol.asLinear()->symbol] = value;
  define(step, operandOf(step, 0));
  return {};
}

Status FlowRunner::runCond(const Instruction& cond) {
  define(cond.step, operandOf(cond.step, 0));
  const size_t taken = isTrue(operandOf(cond.step, 0)) ? 0 : 1;
  Q8C_TRY(runInstructions(cond.bodies[taken]));
  for (const size_t merge : cond.exits) define(merge, operandOf(merge, taken));
  return {};
}

bool FlowRunner::mayGoOn(const Instruction& loop) const {
  return std::ranges::all_of(loop.nexts, [&](size_t next) {
    const ValueId carry = listing_.steps[next].operands[1];
    return !listing_.steps[carry - listing_.firstResult()].op.as<CarryOp>()->isCondition ||
           isTrue(values_[carry]);
  });
}

Status FlowRunner::runLoop(const Instruction& loop) {
  const int64_t count =
      std::max<int64_t>(listing_.steps[loop.step].op.as<LoopOp>()->count.bind(sizes_).value(), 0);
  const auto carryOf = [&](size_t next) {
    return listing_.steps[next].operands[1] - listing_.firstResult();
  };
  for (const size_t next : loop.nexts) {
    const ValueId carry = resultOf(carryOf(next));
    values_[carry] = rooms_[carry].copy(operandOf(carryOf(next), 0));
  }
  const TensorView number = rooms_[resultOf(loop.step)].make(DType::Int64, {});
  for (int64_t iteration = 0; iteration < count && mayGoOn(loop); ++iteration) {
    if (count == kUnbounded)
      shared_.iterations.most = std::max(shared_.iterations.most, iteration + 1);
    if (count == kUnbounded && iteration == shared_.iterations.allowed)
      return errorIn(loop.step, makeError("the loop has not ended after {} iterations", iteration));
    // Gives a caller the chance to interrupt even an empty body.
    if (request_->watch) request_->watch({&loop.step, 1});
    copyElements({DType::Int64, {}, &iteration}, number.data);
    define(loop.step, number);
    for (size_t i = 0; request_->see && i < loop.nexts.size(); ++i)
      request_->see(carryOf(loop.nexts[i]), operandOf(loop.nexts[i], 1));
    Q8C_TRY(runInstructions(loop.bodies[0]));
    for (const size_t exit : loop.exits) Q8C_TRY(stack(exit, iteration, count));
    Q8C_TRY(holdNextValues(loop.bodies[0]));
    takeNextValues(loop.bodies[0]);
  }
  for (const size_t next : loop.nexts) define(next, operandOf(next, 1));
  for (const size_t exit : loop.exits) {
    if (count == 0) {
      const TensorType type = flow_.types[resultOf(exit)].bind(sizes_);
      if (const Status status = type.check(); !status.ok()) return errorIn(exit, status.error());
      values_[resultOf(exit)] = {type.dtype, type.exampleDims()};
    }
    define(exit, values_[resultOf(exit)]);
  }
  return {};
}

Status FlowRunner::stack(size_t step, int64_t iteration, int64_t count) {
  const TensorView& value = operandOf(step, 0);
  TensorView& all = values_[resultOf(step)];
  Dims dims{count};
  for (const int64_t size : value.dims) dims.append(size);
  if (iteration == 0) {
    if (value.elements() > kMaxElements / count)
      return errorIn(step, makeError("{} is too large", dims.str()));
    all = rooms_[resultOf(step)].make(value.dtype, dims);
  }
  if (all.dims != dims)
    return errorIn(step, makeError("the iterations give values of different sizes"));
  copyElements(value, static_cast<const std::byte*>(all.data) + iteration * value.bytes());
  return {};
}

Status FlowRunner::holdNextValues(const Routine& routine) {
  heldValues_.clear();
  for (const auto& [variable, next] : routine.variables) {
    Q8C_TRY(checkNextValue(values_[variable], values_[next]));
    heldValues_.push_back(nextValues_[variable].copy(values_[next]));
  }
  return {};
}

void FlowRunner::takeNextValues(const Routine& routine) {
  for (size_t i = 0; i < heldValues_.size(); ++i)
    copyElements(heldValues_[i], values_[routine.variables[i].value].data);
}

}  // namespace q8c::flow
