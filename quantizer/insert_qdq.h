#pragma once

#include "quantizer/observer_groups.h"

namespace q8c {

/// Puts a quantize and a dequantize on every annotated tensor, and stores annotated constants as
/// int8: PT2E's convert step. The result defines what the int8 program computes.
Status insertQdq(Graph& graph, const ObserverGroups& groups);

}  // namespace q8c
