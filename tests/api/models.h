#pragma once

#include <q8c/compiler.h>

#include "tests/support/testing.h"

namespace q8c::testing {

/// y = sigmoid(relu(x w1' + b1) w2') for x[rows, 8], with the nodes fc1, relu, fc2 and gate.
Graph smallNetwork();
/// Its outputs are the new total, a reshape of that, its input and the total before.
Graph accumulator();

/// One call of smallNetwork().
Call rowsOf(int64_t rows, unsigned seed);
Compilation compileSmallNetwork(const CompileOptions& options = {});

}  // namespace q8c::testing
