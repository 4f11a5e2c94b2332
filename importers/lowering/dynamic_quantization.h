#pragma once

#include "importers/source_graph.h"

namespace q8c::importer {

/// Turns PT2E's choose_qparams -> quantize -> dequantize into the IR's one op, which can fuse.
void recognizeDynamicQuantization(SourceGraph& graph);

}  // namespace q8c::importer
