#include "runtime/execution/flow/flow.h"

namespace q8c::flow {
namespace {

class Cutter {
 public:
  Cutter(const Listing& listing, std::vector<TensorType> types)
      : listing_(listing),
        flow_{.types = std::move(types)},
        lastReads_(flow_.types.size()),
        isConstant_(flow_.types.size()) {
    std::fill_n(isConstant_.begin() + std::ssize(listing.inputs), listing.constants.size(), true);
    for (const Listing::State& state : listing.states) isConstant_[state.constant] = false;
  }

  Flow run(const Body& main) {
    std::vector<Variable> states;
    states.reserve(listing_.states.size());
    for (const Listing::State& state : listing_.states)
      states.push_back({state.constant, state.next});
    flow_.main = cut(main);
    for (const Listing::Output& output : listing_.outputs) noteRead(output.value);
    assign(flow_.main, states);
    for (size_t i = 0; i < flow_.blocks.size(); ++i) fill(flow_.blocks[i], times_[i]);
    return std::move(flow_);
  }

 private:
  [[nodiscard]] ValueId resultOf(size_t step) const {
    return static_cast<ValueId>(listing_.firstResult() + step);
  }
  [[nodiscard]] const Listing::Step& writerOf(ValueId value) const {
    return listing_.steps[value - listing_.firstResult()];
  }

  void noteRead(ValueId value) { lastReads_[value] = now_; }
  void noteReads(size_t step) {
    for (const ValueId operand : listing_.steps[step].operands) noteRead(operand);
  }

  Routine cut(const Body& body) {
    Routine routine;
    for (const Statement& statement : body) {
      if (listing_.steps[statement.step].op.is<LoopOp, CondOp, SizeOp>()) {
        routine.instructions.push_back(cutControl(statement));
        continue;
      }
      if (routine.instructions.empty() || !routine.instructions.back().block) {
        routine.instructions.push_back({flow_.blocks.size()});
        flow_.blocks.emplace_back();
        times_.push_back(++now_);
      }
      flow_.blocks.back().steps.push_back(statement.step);
      noteReads(statement.step);
    }
    ++now_;
    return routine;
  }

  Instruction cutControl(const Statement& statement) {
    ++now_;
    noteReads(statement.step);
    std::vector<Variable> carries;
    for (const size_t next : statement.nexts) {
      const std::vector<ValueId>& operands = listing_.steps[next].operands;
      noteRead(writerOf(operands[1]).operands[0]);
      carries.push_back({operands[1], operands[0]});
    }
    Instruction instruction{{}, statement.step, {}, statement.nexts, statement.exits};
    for (size_t i = 0; i < 2; ++i) instruction.bodies[i] = cut(statement.bodies[i]);
    for (const size_t exit : statement.exits) noteReads(exit);
    assign(instruction.bodies[0], carries);
    return instruction;
  }

  /// When the memory of a value is last needed, under any of its names.
  [[nodiscard]] std::vector<size_t> lastUses() const {
    std::vector<size_t> uses = lastReads_;
    for (size_t step = listing_.steps.size(); step-- > 0;) {
      const Listing::Step& alias = listing_.steps[step];
      const size_t count = alias.op.is<MergeOp>()                              ? 2
                           : alias.op.is<ReshapeOp, EnterOp, CondOp, SizeOp>() ? 1
                                                                               : 0;
      for (size_t i = 0; i < count; ++i)
        uses[alias.operands[i]] = std::max(uses[alias.operands[i]], uses[resultOf(step)]);
    }
    return uses;
  }

  /// Has the block that computes a variable's next value overwrite it, where that is safe.
  void assign(Routine& routine, const std::vector<Variable>& variables) {
    if (variables.empty()) return;
    for (const Variable& variable : variables) noteRead(variable.next);
    const std::vector<size_t> uses = lastUses();
    std::map<ValueId, size_t> blockOf;
    for (const Instruction& instruction : routine.instructions) {
      if (!instruction.block) continue;
      for (const size_t step : flow_.blocks[*instruction.block].steps)
        blockOf[resultOf(step)] = *instruction.block;
    }
    for (const Variable& variable : variables) {
      const auto block = blockOf.find(variable.next);
      const bool isSafe = block != blockOf.end() && uses[variable.value] <= times_[block->second];
      (isSafe ? flow_.blocks[block->second].overwritten : routine.variables).push_back(variable);
    }
  }

  /// Gives the block's inputs and constants their numbers in it.
  std::map<ValueId, ValueId> numberOperands(Block& block) const {
    std::set<ValueId> outside;
    for (const Variable& variable : block.overwritten) outside.insert(variable.value);
    for (const size_t step : block.steps)
      outside.insert(listing_.steps[step].operands.begin(), listing_.steps[step].operands.end());
    for (const size_t step : block.steps) outside.erase(resultOf(step));
    std::map<ValueId, ValueId> numbers;
    for (const ValueId value : outside) {
      if (isConstant_[value]) continue;
      numbers.emplace(value, numbers.size());
      block.inputs.push_back(value);
      block.listing.inputs.push_back(
          {value < listing_.firstResult() ? "" : writerOf(value).name, flow_.types[value]});
    }
    for (const ValueId value : outside) {
      if (!isConstant_[value]) continue;
      numbers.emplace(value, numbers.size());
      block.listing.constants.push_back(listing_.constants[value - listing_.inputs.size()]);
    }
    return numbers;
  }

  void fill(Block& block, size_t time) const {
    std::map<ValueId, ValueId> numbers = numberOperands(block);
    SymbolNames symbols;
    for (const size_t index : block.steps) {
      Listing::Step& step = block.listing.steps.emplace_back(listing_.steps[index]);
      for (ValueId& operand : step.operands) operand = numbers.at(operand);
      symbols.merge(step.op.symbols());
      const ValueId result = resultOf(index);
      numbers.emplace(result, numbers.size());
      // Later blocks find a variable's next value where the variable lies.
      if (lastReads_[result] <= time ||
          std::ranges::count(block.overwritten, result, &Variable::next) > 0)
        continue;
      block.outputs.push_back(result);
      block.listing.outputs.push_back({step.name, numbers.at(result)});
    }
    for (Variable& variable : block.overwritten)
      variable = {numbers.at(variable.value), numbers.at(variable.next)};
    for (const Symbol& symbol : listing_.symbols) {
      if (symbols.contains(symbol.name)) block.listing.symbols.push_back(symbol);
    }
  }

  const Listing& listing_;
  Flow flow_;
  /// Counts up at each block and control step, in the order of the text.
  size_t now_ = 0;
  std::vector<size_t> times_;
  std::vector<size_t> lastReads_;
  std::vector<bool> isConstant_;
};

}  // namespace

Result<Flow> cutIntoBlocks(const Listing& listing, std::vector<TensorType> types) {
  return Cutter(listing, std::move(types)).run(Q8C_TRY(findBodies(listing)));
}

}  // namespace q8c::flow
