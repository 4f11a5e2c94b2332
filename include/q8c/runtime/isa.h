#pragma once

#include "q8c/runtime/names.h"
#include "q8c/runtime/result.h"

#pragma GCC visibility push(default)

namespace q8c {

/// The instruction sets that have kernels, slowest first within each architecture.
Q8C_NAMED_ENUM(Isa, Scalar, Avx2, AvxVnni, Avx512Vnni, Amx, Neon, Dotprod, I8mm)

/// Whether this build has kernels for `isa`, and this CPU and its operating system run them. Asking
/// about AMX asks Linux for leave to use it.
bool isAvailable(Isa isa);
std::vector<Isa> availableIsas();
Isa bestIsa();

namespace detail {

/// The error names those that are available.
Status checkAvailable(Isa isa);

/// The make and model, as exactly as the system tells them.
std::string cpuName();

}  // namespace detail
}  // namespace q8c

#pragma GCC visibility pop
