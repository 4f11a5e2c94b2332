#pragma once

#include "runtime/execution/flow/bodies.h"

// A method with loops, branches or sizes that depend on the data, cut into blocks that have none.
// Each block is a small function, which is planned and fused as any other method is.
namespace q8c::flow {

/// A state, or what a loop carries.
struct Variable {
  ValueId value;
  ValueId next;
};

struct Block {
  /// Its symbols are those that its ops name. It has no states.
  Listing listing{};

  // In the numbers of the whole method.
  std::vector<size_t> steps{};
  std::vector<ValueId> inputs{};
  std::vector<ValueId> outputs{};

  /// The inputs that it overwrites, in its own numbers, since nothing later needs what they held.
  /// A scatter into one costs what it writes.
  std::vector<Variable> overwritten{};
};

struct Instruction;

/// The method itself, or a body.
struct Routine {
  std::vector<Instruction> instructions;
  /// Those that no block overwrites. They take their next values at the end.
  std::vector<Variable> variables{};
};

struct Instruction {
  /// If it is empty, this is the step: a loop, a cond or a size.
  std::optional<size_t> block{};
  size_t step = 0;
  // As a Statement's.
  std::array<Routine, 2> bodies{};
  std::vector<size_t> nexts{};
  std::vector<size_t> exits{};
};

struct Flow {
  Routine main{};
  std::vector<Block> blocks{};
  /// Of each value.
  std::vector<TensorType> types{};
};

/// `types` are those that type inference found for the listing's values.
Result<Flow> cutIntoBlocks(const Listing& listing, std::vector<TensorType> types);

}  // namespace q8c::flow
