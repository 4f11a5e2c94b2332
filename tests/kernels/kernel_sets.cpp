#include "tests/kernels/kernel_sets.h"

#include "runtime/kernels/factories.h"
#include "tests/support/testing.h"

namespace q8c::testing {

std::vector<KernelSet> kernelSets(bool forProducts) {
  if (const char* only = std::getenv("Q8C_TEST_ISA")) {
    REQUIRE(nameOf(bestIsa()) == only);
    return {{only, &kernels::loopsFor(bestIsa())}};
  }
  std::vector<KernelSet> sets;
  for (const Isa isa : availableIsas()) sets.push_back({nameOf(isa), &kernels::loopsFor(isa)});
  if (forProducts) {
    for (const KernelSet& model : modelledKernelSets()) sets.push_back(model);
  }
  return sets;
}

}  // namespace q8c::testing
