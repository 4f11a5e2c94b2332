#pragma once

#include "runtime/kernels/kernel.h"

namespace q8c::tuning {

/// The tactic for a step of a program, as the options' cache has it or timing finds it. Only int8
/// products have one, and it is kept for their sizes in the exported example.
kernels::Tactic tacticForStep(const Op& op, std::span<const KernelOperand> operands,
                              const KernelOptions& options);

}  // namespace q8c::tuning
