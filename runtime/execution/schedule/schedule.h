#pragma once

#include <map>

#include "runtime/format/listing.h"
#include "runtime/kernels/kernel.h"

// A program at known sizes, as the calls of kernels that a session makes. Rewrites may fuse them,
// but never change a byte of an output.
namespace q8c::schedule {

struct Task {
  /// For a fused task, that of its first step.
  Op op;
  /// Null for a reshape, whose result aliases its operand.
  const Kernel* kernel;
  std::vector<ValueId> operands;
  ValueId result;
  /// The steps whose work it does. A part of a step has none.
  std::vector<size_t> steps;
  /// Whether its kernel is not that of `op`, which then says nothing of the operands.
  bool isFused = false;
  /// A fused task that works by elements.
  bool isChain = false;
  /// The session may look at its operand afterwards, which must thus exist as a whole.
  bool needsWholeOperand = false;
  /// For a scatter into a state: its result lies where its first operand does.
  bool writesInPlace = false;

  /// For a slice or a gather: its result is a dense part of its first operand, and is read there.
  bool isPart = false;

  [[nodiscard]] bool aliasesOperand() const { return kernel == nullptr || writesInPlace || isPart; }
};

struct Schedule {
  Isa isa;
  int threads;
  /// The listing's values and then those of rewrites. Until it runs, only constants have data,
  /// and weights that a kernel holds may have none.
  std::vector<TensorView> values{};
  /// The outputs, and then the next value of each of `states`.
  std::vector<ValueId> kept{};
  std::vector<ValueId> states{};
  std::vector<Task> tasks{};
  /// Those that rewrites made.
  std::vector<std::unique_ptr<Kernel>> kernels{};
  /// For each step that computes only a part of its result, how much.
  std::map<size_t, double> shares{};

  /// For a block, the values of its symbols.
  Ints sizes{};

  ValueId addValue(DType dtype, const Dims& dims);
  const Kernel* addKernel(std::unique_ptr<Kernel> kernel);
  /// Appends a task that moves data, with a kernel of its own, and gives its result.
  ValueId addMovement(const Op& op, ValueId operand, const Dims& result);
  /// Drops the tasks that `isDone` marks, and movements of data that then have no reader.
  void drop(std::vector<bool> isDone);
};

/// Who writes and reads each value, until the tasks change.
class Uses {
 public:
  explicit Uses(const Schedule& schedule);

  /// Null for an input or a constant.
  [[nodiscard]] const Task* writerOf(ValueId value) const { return uses_[value].writer; }
  /// Null if anything else needs the value too.
  [[nodiscard]] const Task* soleReaderOf(ValueId value) const {
    return uses_[value].reads == 1 ? uses_[value].lastReader : nullptr;
  }
  /// Whether the value is kept, or a task after this one reads it.
  [[nodiscard]] bool outlives(ValueId value, const Task& task) const {
    const Use& use = uses_[value];
    return use.reads > 0 && (use.lastReader == nullptr || use.lastReader > &task);
  }
  void forgetWriterOf(ValueId value) { uses_[value].writer = nullptr; }

 private:
  struct Use {
    const Task* writer = nullptr;
    /// Null for a value that is kept.
    const Task* lastReader = nullptr;
    size_t reads = 0;
  };
  std::vector<Use> uses_;
};

// Tasks that cannot fail, and give the same bytes on any part of their operands.

/// Its operands broadcast, and each element of the result comes from one of each.
bool worksByElements(const Schedule& schedule, const Task& task);
/// Each row of the result comes from one row of the first operand, and all of the others.
bool worksByRows(const Schedule& schedule, const Task& task);
/// The matmuls among those.
bool multipliesRows(const Op& op);

/// Computes only the part of a value that a slice takes, and so on back through its operands.
void narrowToSlices(Schedule& schedule);
/// Gives attention without static scales a kernel that reads and writes the heads where they lie.
void attendThroughViews(Schedule& schedule);
/// Quantizes images as they become NHWC.
void fusePlaneQuantizers(Schedule& schedule);
/// Gives dynamic matmuls their rows from a task that follows the rows' writer, and that they share.
void hoistRowQuantizers(Schedule& schedule);
/// Makes one pass of float arithmetic, a clamp and a quantizer that follow one another.
void fuseChains(Schedule& schedule);
/// Lets element-wise tasks read small dense parts of a value where they lie, as a cell's gates.
void readPartsInPlace(Schedule& schedule);
/// Where such a task's result starts. Null if its index is out of range.
const void* startOfPart(const Task& task, std::span<const TensorView> operands);

/// Lets the scatters that make a state's next value write into the state, where nothing needs the
/// old one afterwards. Any other kept value that would lie in a state gets a copy.
void writeStatesInPlace(Schedule& schedule);

}  // namespace q8c::schedule
