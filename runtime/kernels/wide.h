#pragma once

#include "runtime/kernels/factories.h"

// Ops on int16 levels. Each instruction set has them, and all give the same bytes.
namespace q8c::kernels {

/// Null unless the op reads or writes quantized values of 16 bits in a way that its usual kernel
/// cannot.
KernelPtr makeWide(const Op& op, const Request& request);

/// A product with int16 operands, as the sum of products of their high and low bytes. Its result is
/// Float32 or Int8.
KernelPtr makeProductOfPlanes(const Q8<MatmulOp>& op, const Request& request);
KernelPtr makeProductOfPlanes(const Q8<ConvOp>& op, const Request& request);

/// A kernel that another one calls.
struct InnerKernel {
  InnerKernel(Op inner, std::span<const KernelOperand> operands, const Request& outer)
      : op(std::move(inner)),
        kernel(makeAny(op,
                       {operands, outer.loops, outer.store, outer.allowsWinograd, outer.tactic})) {}

  void run(const KernelCall& outer, std::span<const TensorView> inputs, const Dims& dims,
           void* result, std::byte* scratch = nullptr) const {
    if (dims.elements() == 0) return;
    [[maybe_unused]] const Status status =
        kernel->run({op, inputs, dims, result, scratch, outer.pool, outer.skippedPadding});
    assert(status.ok());
  }

  Op op;
  KernelPtr kernel;
};

}  // namespace q8c::kernels
