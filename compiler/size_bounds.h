#pragma once

#include "q8c/ir/module.h"

namespace q8c {

/// The largest sizes of inputs, by their names.
using MaxShapes = std::vector<std::pair<std::string, Ints>>;

/// Each shape must fit an input of some function.
Status checkMaxShapes(const Module& model, const MaxShapes& shapes);

/// The graph's symbols with the maxima to plan memory for: the user's, else the export's, else a
/// guess that covers the sizes `seen`, of which it warns.
std::vector<Symbol> boundSymbols(Graph& graph, const MaxShapes& shapes, const Bindings& seen);

}  // namespace q8c
