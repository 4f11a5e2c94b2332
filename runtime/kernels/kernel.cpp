#include "runtime/kernels/kernel.h"

#include "runtime/kernels/factories.h"

namespace q8c {

const kernels::Loops& kernels::loopsFor([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::Avx2) return kernels::avx2Loops();
  if (isa == Isa::Avx512Vnni) return kernels::avx512VnniLoops();
#endif
  return kernels::scalarLoops();
}

std::unique_ptr<Kernel> makeKernel(const Op& op, std::span<const KernelOperand> operands,
                                   const KernelOptions& options, WeightStore& store) {
  assert(isAvailable(options.isa));
  const kernels::Request request{operands, kernels::loopsFor(options.isa), store, options.winograd};
  return op.visit([&](const auto& typed) { return kernels::make(typed, request); });
}

}  // namespace q8c
