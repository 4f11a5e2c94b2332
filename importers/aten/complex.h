#pragma once

#include "importers/aten/expressions.h"
#include "importers/aten/table.h"

// A complex tensor is a pair of real ones, so the IR and the back ends need nothing for it.
namespace q8c::importer {

/// Applies a function to each part. A real value has only the first.
Value byParts(const Value& z, FunctionRef<Value(const Value&)> apply);
Value byParts(const Value& a, const Value& b, FunctionRef<Value(const Value&, const Value&)> apply);

/// torch.view_as_real(), which is how ports, constants and `fft` hold complex numbers.
Value asPairs(const Value& z);
Value fromPairs(const Value& pairs);

Value conjugate(const Value& z);
Value complexProduct(const Value& a, const Value& b);

/// A call with complex arguments or a complex dtype, of an op whose own lowering is `ofReals`.
Result<Values> lowerComplex(const Args& args, FunctionRef<Result<Values>(const Args&)> ofReals);

}  // namespace q8c::importer
