#pragma once

#include "q8c/runtime/names.h"

#pragma GCC visibility push(default)

// The values of the quantizer's options. docs/recipes.md describes them.
namespace q8c {

Q8C_NAMED_ENUM(Mode, Auto, Static, Dynamic, Float)
Q8C_NAMED_ENUM(Preset, Default, Xnnpack)
Q8C_NAMED_ENUM(Effort, Fast, Default, Max)

}  // namespace q8c

#pragma GCC visibility pop
