#include "runtime/vulkan/layout_choice.h"

#include <algorithm>

namespace q8c::vulkan {
namespace {

constexpr Layout kPlain{Packing::C4, Roles::Image};

bool isPool(const Op& op) { return op.is<MaxPoolOp, Q8<AvgPoolOp>, Q8<AdaptiveAvgPoolOp>>(); }

struct Wish {
  View view;
  bool isNeeded = false;
};

/// Products and pools write four channels at a time, and a concatenation writes whole words.
bool canWrite(const Op& op, const View& view) {
  if (isPool(op) || op.is<Q8<ConvOp>, Q8<MatmulOp>>()) return view.packs(kLastAxis);
  if (!op.is<ConcatOp>()) return true;
  for (int axis = 0; axis < kMaxRank; ++axis) {
    if (view.packs(axis)) return true;
  }
  return false;
}

}  // namespace

std::optional<Need> needOf(const BoundStep& step, size_t operand,
                           std::span<const TensorView> values) {
  const Dims& dims = values[step.operands[operand]].dims;
  if (isPool(step.op)) return Need{kPlain, kLastAxis};
  if (step.op.is<Q8<ConvOp>>() && operand == 0) {
    const bool isPointwise = values[step.operands[1]].dims.product(1, 3) == 1;
    return Need{{isPointwise ? Packing::W4C4 : Packing::C4W1, Roles::Image}, kLastAxis};
  }
  const auto* matmul = step.op.as<Q8<MatmulOp>>();
  if (matmul == nullptr || operand > 1) return std::nullopt;
  if (operand == 1 && !matmul->op.transposeB)
    return Need{{Packing::W4, Roles::Image}, kLastAxis - 1};
  const bool isVector = dims[dims.rank() - 2] == 1;
  return Need{{isVector ? Packing::W4 : Packing::H4W4, Roles::Matrix}, kLastAxis};
}

std::map<ValueId, View> chooseLayouts(const PlanRequest& request) {
  const std::span<const TensorView> values = request.values;
  std::map<ValueId, Wish> wishes;
  const auto wish = [&](ValueId value, const Wish& wanted) {
    const auto [known, isNew] = wishes.try_emplace(value, wanted);
    if (wanted.isNeeded && !known->second.isNeeded) known->second = wanted;
  };
  const auto dense = [&](ValueId value) {
    return View::dense(values[value].dtype, values[value].dims);
  };
  for (const ValueId output : request.outputs) wish(output, {dense(output)});

  std::map<ValueId, View> views;
  for (size_t index = request.steps.size(); index-- > 0;) {
    const BoundStep& step = request.steps[index];
    const TensorView& result = values[step.result];
    Wish own = wishes.try_emplace(step.result, Wish{dense(step.result)}).first->second;
    if (!request.forcedLayouts.empty())
      own.view =
          View::packed(request.forcedLayouts[index % request.forcedLayouts.size()], result.dims);
    if (isFloat(result.dtype)) {
      own = {dense(step.result)};
    } else if (!canWrite(step.op, own.view)) {
      own = {View::packed(kPlain, result.dims)};
    }
    views[step.result] = own.view;

    for (size_t i = 0; i < step.operands.size(); ++i) {
      const ValueId operand = step.operands[i];
      if (const std::optional<Need> need = needOf(step, i, values)) {
        wish(operand, {View::packed(need->layout, values[operand].dims), true});
      } else if (const auto* permute = step.op.as<PermuteOp>()) {
        wish(operand, {own.view.permuted(permute->inverse().order), own.isNeeded});
      } else if (step.op.is<ReshapeOp>() || isFloat(result.dtype)) {
        wish(operand, {dense(operand)});
      } else if (values[operand].dims == result.dims) {
        wish(operand, {own.view});
      }
    }
  }
  return views;
}

}  // namespace q8c::vulkan
