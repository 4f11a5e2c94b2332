#pragma once

#include "q8c/compiler/extensions.h"

namespace q8c {

// applyPasses() takes these beside the names of passes.
inline constexpr std::string_view kFloatPipelineName = "float";
inline constexpr std::string_view kQuantizeName = "quantize";

/// Fails if an extension is empty, or if its name is missing or taken.
Status checkExtensions(const Extensions& extensions);

}  // namespace q8c
