#pragma once

#include "compiler/report/html/layer_measures.h"

namespace q8c {

/// One page that needs nothing else.
std::string reportToHtml(std::string_view title, const Compiled& compiled,
                         const LayerMeasures& measures);

}  // namespace q8c
