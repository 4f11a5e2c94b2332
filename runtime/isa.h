#pragma once

#include "runtime/names.h"

namespace q8c {

/// The instruction sets that have kernels, slowest first.
Q8C_NAMED_ENUM(Isa, Scalar, Avx2, Avx512Vnni)

/// Whether this build has kernels for `isa` and this CPU runs them.
bool isAvailable(Isa isa);
Isa bestIsa();

}  // namespace q8c
