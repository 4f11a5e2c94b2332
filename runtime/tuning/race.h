#pragma once

#include <cstddef>

#include "q8c/runtime/function_ref.h"
#include "support/private_export.h"

namespace q8c::tuning {

struct RaceResult {
  size_t winner;
  /// The median of its times over those of candidate 0 in the same rounds.
  double timeOverDefault;
};

/// Times the candidates in turns and drops slow ones early. Candidate 0 is the default, and wins
/// unless another is clearly faster. One that cannot run takes an infinite time.
Q8C_PRIVATE_EXPORT RaceResult race(size_t candidates,
                                   FunctionRef<double(size_t candidate)> secondsOf);

}  // namespace q8c::tuning
