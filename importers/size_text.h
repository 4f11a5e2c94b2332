#pragma once

#include "q8c/runtime/signature.h"

namespace q8c::importer {

/// The size with each symbol spelled as the axis that decides it, as in "2*x.shape[1] + 1".
std::string inTermsOfInputs(const Size& size, std::span<const Port> inputs);

}  // namespace q8c::importer
