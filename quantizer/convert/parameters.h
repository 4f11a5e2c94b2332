#pragma once

#include "quantizer/annotation/observer_groups.h"
#include "quantizer/context.h"

// The scales and zero points of the groups of annotated tensors.
namespace q8c {

struct Parameters {
  /// One, or one for each entry of `axis`.
  std::vector<QuantizeOp> channels{};
  int axis = -1;
};

/// Those of each group. Fails if an infinity or a NaN was observed.
Result<std::vector<Parameters>> chooseParameters(const ObserverGroups& groups,
                                                 const QuantizerContext& context);

/// Computes those of the derived groups anew, from the others.
Status deriveParameters(const ObserverGroups& groups, std::vector<Parameters>& parameters);

}  // namespace q8c
