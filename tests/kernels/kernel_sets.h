#pragma once

#include <string>
#include <vector>

#include "runtime/kernels/loops/loops.h"

namespace q8c::testing {

struct KernelSet {
  std::string name;
  const kernels::Loops* loops;
};

/// The products of VNNI and AMX with a scalar model in place of each instruction, so that any CPU
/// with AVX2 checks their logic. Empty on others.
std::vector<KernelSet> modelledKernelSets();

/// Those of the available instruction sets, and for products the models too. Q8C_TEST_ISA leaves
/// just the one that it names, which must be the best available, and no models.
std::vector<KernelSet> kernelSets(bool forProducts);

}  // namespace q8c::testing
