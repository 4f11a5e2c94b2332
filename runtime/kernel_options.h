#pragma once

#include "runtime/isa.h"
#include "runtime/size.h"

namespace q8c {

class TuningCache;

/// How a program is prepared for this CPU. No choice changes an int8 result.
struct KernelOptions {
  Isa isa = bestIsa();
  /// Winograd's convolution is faster, but its weights take up to eight times the memory.
  bool winograd = true;
  /// Where to look up the fastest way for each product. Only loading uses it.
  TuningCache* tuning = nullptr;
  /// Whether to time the ways for a product that `tuning` lacks, and record the winner there.
  bool tunes = false;
  /// How many threads sessions will have, since the winners depend on it.
  int tunedThreads = 1;
  /// The symbols' values at which `tunes` times the products; by default, their examples.
  Bindings tunedSizes{};
};

}  // namespace q8c
