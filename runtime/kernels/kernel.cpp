#include "runtime/kernels/kernel.h"

#include "runtime/kernels/factories.h"
#include "runtime/kernels/wide.h"

namespace q8c {

const kernels::Loops& kernels::loopsFor([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::Avx2) return kernels::avx2Loops();
  if (isa == Isa::AvxVnni) return kernels::avxVnniLoops();
  if (isa == Isa::Avx512Vnni) return kernels::avx512VnniLoops();
  if (isa == Isa::Amx) return kernels::amxLoops();
#elif defined(__aarch64__)
  if (isa == Isa::Neon) return kernels::neonLoops();
  if (isa == Isa::Dotprod) return kernels::dotprodLoops();
  if (isa == Isa::I8mm) return kernels::i8mmLoops();
#endif
  return kernels::scalarLoops();
}

kernels::KernelPtr kernels::makeAny(const Op& op, const Request& request) {
  if (KernelPtr wide = makeWide(op, request)) return wide;
  return op.visit([&](const auto& typed) { return make(typed, request); });
}

std::unique_ptr<Kernel> makeKernel(const Op& op, std::span<const KernelOperand> operands,
                                   const KernelOptions& options, WeightStore& store,
                                   const kernels::Tactic& tactic) {
  assert(isAvailable(options.isa));
  const kernels::Loops& loops = kernels::loopsFor(kernels::loopsFor(options.isa), tactic);
  return kernels::makeAny(op, {operands, loops, store, options.winograd, tactic});
}

}  // namespace q8c
