#pragma once

#include <memory>
#include <span>

#include "runtime/isa.h"
#include "runtime/ops/op.h"
#include "runtime/tensor.h"

namespace q8c {

class ThreadPool;

/// What is known of an operand when a program loads.
struct KernelOperand {
  TensorType type;
  /// Set if it is a constant, which the kernel may pack now. It outlives the kernel.
  const Tensor* constant = nullptr;
};

/// One execution. Type inference has accepted these sizes, and the result is not empty.
struct KernelCall {
  /// The op with its symbols bound.
  const Op& op;
  /// Aligned to their elements only, with nothing readable past their ends.
  std::span<const TensorView> inputs;
  const Dims& resultDims;
  /// Overlaps no input.
  void* result;
  /// As many uninitialized bytes as scratchBytes() asked for, on a cache line.
  std::byte* scratch;
  ThreadPool& pool;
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

  /// Allocates nothing, and gives the same bytes at every thread count. Only bad data fails,
  /// such as an index out of range.
  [[nodiscard]] virtual Status run(const KernelCall& call) const = 0;
};

/// For operands that the op's type inference accepts and an `isa` that is available.
std::unique_ptr<Kernel> makeKernel(const Op& op, std::span<const KernelOperand> operands, Isa isa);

}  // namespace q8c
