#pragma once

#include <llvm/ADT/StringMap.h>

namespace q8c {

/// How a weight got its levels.
struct WeightRounding {
  bool isCompensated = false;
  /// 0 unless its lanes are bounded.
  int weightsPerLane = 0;
};

/// What the methods did to one product. Its settings only allow them: each acts where it gains.
struct AppliedMethods {
  bool equalizedOperand = false;
  bool evenedResult = false;
  bool correctedBias = false;
  WeightRounding rounding{};
};

/// By the product's name, which the op that it is fused into keeps.
using MethodsByProduct = llvm::StringMap<AppliedMethods>;

}  // namespace q8c
