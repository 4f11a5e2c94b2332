#include "runtime/kernels/kernel.h"

#include "runtime/kernels/factories.h"

namespace q8c {
namespace {

const kernels::Loops& loopsFor(Isa isa) {
  switch (isa) {
    case Isa::Avx2:
#if defined(__x86_64__)
      return kernels::avx2Loops();
#endif
    case Isa::Scalar:
      break;
  }
  return kernels::scalarLoops();
}

}  // namespace

std::unique_ptr<Kernel> makeKernel(const Op& op, std::span<const KernelOperand> operands, Isa isa) {
  assert(isAvailable(isa));
  const kernels::Request request{operands, loopsFor(isa)};
  return op.visit([&](const auto& typed) { return kernels::make(typed, request); });
}

}  // namespace q8c
