#pragma once

#include "q8c/ir/graph.h"

namespace q8c {

/// Makes the named ports of a fused graph int8, removes their conversions, and gives the signature
/// with their scales. Only `quantize` ops that agree may read such an input, and such an output
/// must be the result of a per-tensor `dequantize`. An input that nothing reads gets a scale of 1.
Result<Signature> useInt8Ports(Graph& graph, llvm::ArrayRef<std::string> inputs,
                               llvm::ArrayRef<std::string> outputs);

}  // namespace q8c
