#pragma once

#include "q8c/runtime/isa.h"
#include "runtime/kernels/products/packing.h"
#include "support/private_export.h"

// What one core can multiply at best: the rate of an inner loop on operands in the first cache.
namespace q8c::tuning {

/// Does about `wanted` multiplications, and gives their number.
int64_t runInnerLoop(const kernels::Multiplier& multiplier, const kernels::Loops& loops,
                     int64_t wanted);

/// In GMAC/s. That of integers is for the weights that allow the fastest loop.
struct PeakRates {
  double floats;
  double integers;
};

Q8C_PRIVATE_EXPORT PeakRates measurePeakRates(Isa isa);

}  // namespace q8c::tuning
