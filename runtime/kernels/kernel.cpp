#include "runtime/kernels/kernel.h"

#include "runtime/kernels/factories.h"

namespace q8c {
namespace {

const kernels::Loops& loopsFor([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::Avx2) return kernels::avx2Loops();
  if (isa == Isa::Avx512Vnni) return kernels::avx512VnniLoops();
#endif
  return kernels::scalarLoops();
}

}  // namespace

std::unique_ptr<Kernel> makeKernel(const Op& op, std::span<const KernelOperand> operands, Isa isa) {
  assert(isAvailable(isa));
  const kernels::Request request{operands, loopsFor(isa)};
  return op.visit([&](const auto& typed) { return kernels::make(typed, request); });
}

}  // namespace q8c
