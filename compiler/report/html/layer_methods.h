#pragma once

#include "compiler/report/report.h"
#include "quantizer/methods/applied.h"
#include "support/json/writer.h"

namespace q8c {

/// How a fused op is quantized, for the page: its scales, the widths of its activations and its
/// weight, and the methods that changed it.
std::vector<json::Member> encodeMethods(const Node& node, Precision precision,
                                        const MethodsByProduct& applied);

}  // namespace q8c
