#pragma once

#include "runtime/kernels/loops/loops.h"

// Loops that call libm or divide integers. No instruction set helps them, so all share them.
namespace q8c::kernels {

MapLoop rareUnaryLoop(UnaryFn fn);
/// Integer divisors must not be zero.
MapLoop rareBinaryLoop(BinaryFn fn, DType dtype);

}  // namespace q8c::kernels
