#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>

#include "q8c/runtime/function_ref.h"
#include "q8c/runtime/ops/op.h"
#include "q8c/runtime/tensor.h"
#include "runtime/kernels/kernel_options.h"
#include "runtime/kernels/tactic.h"

namespace q8c {

class ThreadPool;
class WeightStore;

/// What is known of an operand when a program loads.
struct KernelOperand {
  TensorType type;
  /// Set if it is a constant, which the kernel may pack now. It outlives the kernel.
  const Tensor* constant = nullptr;
};

/// What kernels notice of the floats that they turn into int8. They go on all the same, on any
/// thread, and the session looks once they are done.
struct Alarms {
  std::atomic<bool> notFinite = false;
  /// Some value lies beyond the tails of a quantizer's range.
  std::atomic<bool> clipping = false;
};

/// Sees the values inside attention, which otherwise never exist as a whole.
struct InnerWatcher {
  /// `step` counts through stepsOf(), short of the last.
  FunctionRef<void(size_t step, const TensorView& value)> see;
  /// If so, a large value comes as several runs of whole rows, in order.
  bool takesPieces = false;
};

/// One execution. Type inference has accepted these sizes, and the result is not empty.
struct KernelCall {
  /// The op with its symbols bound.
  const Op& op;
  /// Aligned to their elements only, with nothing readable past their ends.
  std::span<const TensorView> inputs;
  const Dims& resultDims;
  /// Overlaps no input, except that a scatter's may be its first.
  void* result;
  /// As many uninitialized bytes as scratchBytes() asked for, on a cache line.
  std::byte* scratch;
  ThreadPool& pool;
  /// For a window on a stripe of an image: how much of the padding above it does not apply.
  int64_t skippedPadding = 0;
  /// For a matmul: it computes only this one of so many parts of the result's columns.
  int64_t part = 0;
  int64_t parts = 1;
  Alarms* alarms = nullptr;
  const InnerWatcher* inner = nullptr;
};

/// What a session needs to know of a kernel to run it together with others.
struct KernelTraits {
  /// The packed weights that each call reads.
  int64_t weightBytes = 0;
  /// It is fastest on a multiple of this many rows of an image.
  int64_t rowStep = 1;
  /// The bytes of scratch for each byte of an image.
  int64_t copyWidth = 0;
  /// Set if it also takes its first operand from a row quantizer with such levels.
  std::optional<DType> rowLevels{};
  /// It has its own copy of its second operand, and reads only the sizes of the one that it gets.
  bool holdsWeights = false;
};

/// One op, prepared for one instruction set and any sizes. Sessions share it, so it is immutable.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// Asked whenever sizes change. The inputs have sizes but no data.
  [[nodiscard]] virtual size_t scratchBytes(std::span<const TensorView> /*inputs*/,
                                            const Dims& /*resultDims*/, int /*threads*/) const {
    return 0;
  }

  [[nodiscard]] virtual KernelTraits traits() const { return {}; }

  /// Allocates nothing, and gives the same bytes at every thread count. Only bad data fails,
  /// such as an index out of range.
  [[nodiscard]] virtual Status run(const KernelCall& call) const = 0;
};

/// For operands that the op's type inference accepts and an `isa` that is available.
/// Its weights go into `store`, which need not outlive it.
std::unique_ptr<Kernel> makeKernel(const Op& op, std::span<const KernelOperand> operands,
                                   const KernelOptions& options, WeightStore& store,
                                   const kernels::Tactic& tactic = {});

}  // namespace q8c
