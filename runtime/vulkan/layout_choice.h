#pragma once

#include <map>

#include "runtime/vulkan/dispatch.h"

namespace q8c::vulkan {

/// A view that a shader needs, because it sums or pools along the words of `axis`.
struct Need {
  Layout layout;
  int axis;
};

/// Empty if the step takes that operand in any layout.
std::optional<Need> needOf(const BoundStep& step, size_t operand,
                           std::span<const TensorView> values);

/// Gives each value that a shader writes its view. Wishes travel from the products and pools back
/// through permutes and element-wise ops, which read any layout and write any other. A conversion
/// then remains only where one product's result is read along another axis than it was written.
std::map<ValueId, View> chooseLayouts(const PlanRequest& request);

}  // namespace q8c::vulkan
