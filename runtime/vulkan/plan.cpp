#include "runtime/vulkan/layout_choice.h"
#include "runtime/vulkan/shader_calls.h"
#include "runtime/vulkan/weights.h"

namespace q8c::vulkan {
namespace {

class Planner {
 public:
  explicit Planner(const PlanRequest& request)
      : request_(request), values_(request.values), views_(chooseLayouts(request)) {}

  Result<Plan> run() {
    for (const ValueId input : request_.inputs)
      plan_.inputs.push_back(placed_[input] = allocate(denseView(input)));
    for (const BoundStep& step : request_.steps) {
      name_ = step.name;
      placed_[step.result] = Q8C_TRY(place(step).within("node '" + step.name + "'"));
    }
    for (const ValueId output : request_.outputs) plan_.outputs.push_back(getDense(output));
    return std::move(plan_);
  }

 private:
  [[nodiscard]] View denseView(ValueId value) const {
    return View::dense(values_[value].dtype, values_[value].dims);
  }

  [[nodiscard]] Placed get(ValueId value) const {
    const auto found = placed_.find(value);
    return found != placed_.end() ? found->second : Placed{denseView(value), 0, ConstantKey{value}};
  }

  Placed allocate(const View& view) {
    plan_.bufferBytes.push_back(view.bytes);
    return {view, plan_.bufferBytes.size() - 1};
  }

  void add(Dispatch call) {
    call.name = name_;
    plan_.dispatches.push_back(std::move(call));
  }

  /// Readers that need the same share one conversion.
  Placed converted(ValueId value, const View& view, int key) {
    const auto [found, isNew] = conversions_.try_emplace({value, key});
    if (isNew) found->second = allocate(view);
    if (isNew && view.elements() > 0) {
      add(copyCall(get(value), found->second));
      ++plan_.conversions;
    }
    return found->second;
  }

  Placed getDense(ValueId value) {
    return get(value).view.isDense() ? get(value) : converted(value, denseView(value), -1);
  }

  Placed getFor(const BoundStep& step, size_t operand) {
    const ValueId value = step.operands[operand];
    Placed placed = get(value);
    if (operand == 1 && placed.constant) {
      if (const auto key = weightsKeyOf(step.op, value, values_[value].dims))
        return {placed.view, 0, key};
    }
    const std::optional<Need> need = needOf(step, operand, values_);
    if (!need || placed.view.packs(need->axis)) return placed;
    return converted(value, View::packed(need->layout, values_[value].dims), need->axis);
  }

  void move(const BoundStep& step, const Placed& result) {
    const int skipped = kMaxRank - values_[step.result].dims.rank();
    if (const auto* concat = step.op.as<ConcatOp>()) {
      const int axis = skipped + static_cast<int>(concat->axis);
      int64_t start = 0;
      for (const ValueId operand : step.operands) {
        if (values_[operand].elements() > 0) add(insertCall(get(operand), result, axis, start));
        start += values_[operand].dims[concat->axis];
      }
      return;
    }
    const Placed operand = get(step.operands[0]);
    Sources sources;
    int32_t fill = 0;
    if (const auto* slice = step.op.as<SliceOp>()) {
      sources[skipped + slice->axis] = {slice->start.value(), slice->count == 1 ? 0 : slice->step};
    } else if (const auto* pad = step.op.as<PadOp>()) {
      for (size_t axis = 0; axis < pad->before.size(); ++axis)
        sources[skipped + axis].start = -pad->before[axis].value();
      fill = static_cast<int32_t>(values_[step.operands[1]].valueAt(0));
    } else {
      for (int axis = 0; axis < kMaxRank; ++axis)
        sources[axis].step = operand.view.axes[axis].size == 1 ? 0 : 1;
    }
    add(copyCall(operand, result, sources, fill));
  }

  Result<Placed> place(const BoundStep& step) {
    const Op& op = step.op;
    if (op.is<ReshapeOp, PermuteOp>()) {
      const auto* permute = op.as<PermuteOp>();
      Placed same = permute != nullptr ? get(step.operands[0]) : getDense(step.operands[0]);
      same.view = permute != nullptr ? same.view.permuted(permute->order) : denseView(step.result);
      return same;
    }
    const Placed result = allocate(views_[step.result]);
    if (result.view.elements() == 0) return result;
    if (op.is<SliceOp, ExpandOp, ConcatOp, PadOp>()) {
      move(step, result);
      return result;
    }
    std::vector<Placed> operands{getFor(step, 0)};
    if (step.operands.size() > 1) operands.push_back(getFor(step, 1));
    if (op.is<Q8<ConvOp>, Q8<MatmulOp>>()) {
      const TensorView* bias = step.operands.size() > 2 ? &values_[step.operands[2]] : nullptr;
      add(productCall(op, operands, values_[step.operands[1]].dims, bias, result));
    } else if (op.is<QuantizeOp, DequantizeOp, LookupOp, Q8<BinaryOp>>()) {
      add(elementwiseCall(op, operands, result));
    } else {
      add(Q8C_TRY(poolCall(op, operands[0], result)));
    }
    return result;
  }

  const PlanRequest& request_;
  std::span<const TensorView> values_;
  std::map<ValueId, View> views_;
  /// All but the constants.
  std::map<ValueId, Placed> placed_;
  /// By the value and the axis that is packed, or -1 for dense.
  std::map<std::pair<ValueId, int>, Placed> conversions_;
  std::string name_;
  Plan plan_;
};

}  // namespace

Result<Plan> makePlan(const PlanRequest& request) { return Planner(request).run(); }

}  // namespace q8c::vulkan
