#pragma once

#include "q8c/quantizer/annotation.h"
#include "quantizer/recipe/recipe.h"

// The annotations of the user's own quantizers.
namespace q8c {

/// Runs the quantizers, and checks each spec by itself. The recipe overrules them where it keeps a
/// node in float. Errors name the quantizer and the node.
Result<Annotations> collectClaims(const Graph& graph, const NodeSettings& settings,
                                  llvm::ArrayRef<Quantizer> quantizers,
                                  llvm::ArrayRef<Observer> observers);

Status checkObserver(const std::string& name, llvm::ArrayRef<Observer> observers);

/// Fails unless the parameters can round this value.
Status checkParameters(const FixedSpec& parameters, const Node& value);

/// Whether it gives a tensor parameters that hold for all calls.
inline bool isStatic(const Spec& spec) {
  return !std::holds_alternative<std::monostate>(spec) &&
         !std::holds_alternative<DynamicSpec>(spec);
}

inline bool fitsInt16(int64_t min, int64_t max) { return min >= INT16_MIN && max <= INT16_MAX; }
inline bool fitsInt8(int64_t min, int64_t max) { return min >= INT8_MIN && max <= INT8_MAX; }

}  // namespace q8c
