#include "runtime/execution/schedule/views.h"

#include "runtime/kernels/strides.h"

namespace q8c::schedule {
namespace {

/// No real model moves a value more often, and this keeps the time linear in the graph's size.
constexpr int kMaxMoves = 8;

/// Fails where a new axis would span old ones that are not evenly spaced.
std::optional<Dims> reshapeStrides(const Dims& from, const Dims& strides, const Dims& to) {
  kernels::LoopNest runs;
  for (int axis = 0; axis < from.rank(); ++axis) runs.append({from[axis], {strides[axis]}});
  Dims result = to;
  kernels::LoopNest::Axis run;
  for (int axis = to.rank() - 1; axis >= 0; --axis) {
    if (run.size == 1) run = runs.takeInnermost();
    if (run.size % to[axis] != 0) return std::nullopt;
    result[axis] = to[axis] == 1 ? 0 : run.strides[0];
    run.size /= to[axis];
    run.strides[0] *= to[axis];
  }
  return result;
}

View viewWithin(const Schedule& schedule, const Uses& uses, ValueId value, int moves) {
  const Task* task = uses.writerOf(value);
  const Dims& dims = schedule.values[value].dims;
  if (task == nullptr || moves == 0 || dims.elements() == 0 ||
      !task->op.is<ReshapeOp, PermuteOp, SliceOp, ExpandOp>()) {
    return denseView(schedule, value);
  }
  View view = viewWithin(schedule, uses, task->operands[0], moves - 1);
  const Dims before = view.place.strides;
  Dims& strides = view.place.strides;
  if (const auto* permute = task->op.as<PermuteOp>()) {
    for (int axis = 0; axis < dims.rank(); ++axis) strides[axis] = before[permute->order[axis]];
  } else if (const auto* slice = task->op.as<SliceOp>()) {
    view.place.offset += slice->start.value() * before[slice->axis];
    strides[slice->axis] *= dims[slice->axis] == 1 ? 0 : slice->step;
  } else if (task->op.is<ExpandOp>()) {
    strides = kernels::withLeadingZeros(before, dims.rank());
  } else if (const auto split =
                 reshapeStrides(schedule.values[task->operands[0]].dims, before, dims)) {
    strides = *split;
  } else {
    return denseView(schedule, value);
  }
  return view;
}

}  // namespace

View denseView(const Schedule& schedule, ValueId value) {
  const Dims& dims = schedule.values[value].dims;
  return {value, {0, kernels::broadcastStrides(dims, dims.rank())}};
}

View viewOf(const Schedule& schedule, const Uses& uses, ValueId value) {
  return viewWithin(schedule, uses, value, kMaxMoves);
}

}  // namespace q8c::schedule
