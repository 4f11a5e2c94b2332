#pragma once

#include "runtime/isa.h"

namespace q8c {

/// How a program is prepared for this CPU. No choice changes an int8 result.
struct KernelOptions {
  Isa isa = bestIsa();
  /// Winograd's convolution is faster, but its weights take up to eight times the memory.
  bool winograd = true;
};

}  // namespace q8c
