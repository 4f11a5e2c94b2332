#pragma once

#include "runtime/execution/schedule/schedule.h"
#include "runtime/kernels/fused.h"

namespace q8c::schedule {

/// A value's elements where they lie in `base`. An axis of size 1 has the stride 0.
struct View {
  ValueId base;
  kernels::Strided place;
};

View denseView(const Schedule& schedule, ValueId value);

/// Reads through the reshapes, permutes, slices and expands that made a value, as far as it can.
View viewOf(const Schedule& schedule, const Uses& uses, ValueId value);

}  // namespace q8c::schedule
