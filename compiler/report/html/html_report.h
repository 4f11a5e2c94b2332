#pragma once

#include "compiler/report/html/layer_measures.h"

namespace q8c {

/// One page that needs nothing else.
std::string reportToHtml(std::string_view title, const CompiledMethod& compiled,
                         const LayerMeasures& measures);

/// One page that holds that of each method.
std::string pagesToHtml(std::string_view title,
                        llvm::ArrayRef<std::pair<std::string, std::string>> pageOfMethod);

}  // namespace q8c
