#include "runtime/execution/schedule/views.h"
#include "runtime/kernels/strides.h"

namespace q8c::schedule {
namespace {

/// Describes an attention task to the kernel that takes strides.
class AttentionLayout {
 public:
  AttentionLayout(const Schedule& schedule, const Uses& uses, const Task& task)
      : schedule_(schedule),
        uses_(uses),
        task_(task),
        op_(*task.op.as<AttentionOp>()),
        result_(dimsOf(task.result)),
        attention_{op_.scoring, op_.mixing, {}, op_.safe} {}

  /// Whether that kernel can do the task.
  [[nodiscard]] bool measure() {
    const auto isFloatData = [&](size_t operand) {
      const TensorView& value = schedule_.values[task_.operands[operand]];
      return isFloat(value.dtype) && value.elements() > 0;
    };
    if (op_.scoring.mode == ProductMode::Static || op_.mixing.mode == ProductMode::Static ||
        !isFloat(op_.scoring.matmul.product.params.dtype) || !isFloatData(1) || !isFloatData(2) ||
        result_.elements() == 0)
      return false;
    const Dims& queries = dimsOf(task_.operands[0]);
    const Dims& keys = dimsOf(task_.operands[1]);
    attention_.batches = Dims(std::span(result_.begin(), result_.end() - 2));
    attention_.queries = result_[result_.rank() - 2];
    attention_.keys = keys[op_.scoring.matmul.product.op.columnAxis(keys.rank())];
    attention_.depth = queries.back();
    attention_.width = result_.back();
    return std::max(attention_.depth, attention_.keys) <= kernels::kMaxAttentionDepth &&
           takeTerms();
  }

  /// Writes straight into the place of a permute that puts the heads side by side. Gives that
  /// permute, or null.
  const Task* locateResult() {
    const Dims dense = kernels::denseStrides(result_);
    attention_.ofResult.strides = dense;
    const Task* reader = uses_.soleReaderOf(task_.result);
    const auto* permute = reader != nullptr ? reader->op.as<PermuteOp>() : nullptr;
    if (permute == nullptr || permute->order.back() != dense.rank() - 1) return nullptr;
    const Dims permuted = kernels::denseStrides(dimsOf(reader->result));
    for (int axis = 0; axis < dense.rank(); ++axis)
      attention_.ofResult.strides[permute->order[axis]] = permuted[axis];
    return reader;
  }

  /// Finds where the kernel's operands lie, and gives the values that hold them.
  [[nodiscard]] std::vector<ValueId> locateOperands() {
    std::vector<ValueId> operands;
    const auto take = [&](const View& view) {
      operands.push_back(view.base);
      return view.place;
    };
    attention_.ofQueries = take(rowsOf(task_.operands[0]));
    attention_.ofKeys = take(secondOperandOf(op_.scoring, task_.operands[1]));
    attention_.ofValues = take(secondOperandOf(op_.mixing, task_.operands[2]));
    if (isMasked()) attention_.ofChoices = take(rowsOf(task_.operands[op_.maskOperand()]));
    for (size_t i = op_.firstAddend(); i < task_.operands.size(); ++i)
      attention_.ofAddends.push_back(take(rowsOf(task_.operands[i])));
    return operands;
  }

  [[nodiscard]] const kernels::Attention& attention() const { return attention_; }

 private:
  [[nodiscard]] const Dims& dimsOf(ValueId value) const { return schedule_.values[value].dims; }
  [[nodiscard]] bool isMasked() const { return op_.masking != ScoreMasking::None; }
  [[nodiscard]] size_t addends() const { return task_.operands.size() - op_.firstAddend(); }

  [[nodiscard]] bool takeScalar(size_t operand, float& term) const {
    const TensorView& view = schedule_.values[task_.operands[operand]];
    if (view.elements() != 1 || view.data == nullptr) return false;
    term = *static_cast<const float*>(view.data);
    return true;
  }

  [[nodiscard]] bool hasAllKeys(size_t operand) const {
    const Dims& dims = dimsOf(task_.operands[operand]);
    return dims.rank() > 0 && dims.back() == attention_.keys;
  }

  [[nodiscard]] bool takeTerms() {
    kernels::ScoreTerms& terms = attention_.terms;
    terms.divides = op_.scaling == ScoreScaling::Div;
    if (isMasked()) terms.fillsWhere = op_.masking == ScoreMasking::Fills;
    return (op_.scaling == ScoreScaling::None || takeScalar(AttentionOp::kFactor, terms.factor)) &&
           (!isMasked() ||
            (hasAllKeys(op_.maskOperand()) && takeScalar(op_.maskOperand() + 1, terms.fill))) &&
           addends() <= kernels::kMaxAddends && (addends() < 1 || hasAllKeys(op_.firstAddend())) &&
           (addends() < 2 || hasAllKeys(op_.firstAddend() + 1));
  }

  [[nodiscard]] View broadcast(View view) const {
    view.place.strides = kernels::withLeadingZeros(view.place.strides, result_.rank());
    return view;
  }

  /// A view whose last axis is dense.
  [[nodiscard]] View rowsOf(ValueId value) const {
    const View view = viewOf(schedule_, uses_, value);
    return broadcast(view.place.strides.back() == 1 ? view : denseView(schedule_, value));
  }

  /// A view as [..., depth, columns], of which one is dense.
  [[nodiscard]] View secondOperandOf(const AttentionProduct& product, ValueId value) const {
    View view = broadcast(viewOf(schedule_, uses_, value));
    Dims& strides = view.place.strides;
    const int last = result_.rank() - 1;
    if (strides[last] != 1 && strides[last - 1] != 1) {
      view = broadcast(denseView(schedule_, value));
      strides[last] = 1;
    }
    if (product.matmul.product.op.transposeB) std::swap(strides[last], strides[last - 1]);
    return view;
  }

  const Schedule& schedule_;
  const Uses& uses_;
  const Task& task_;
  const AttentionOp& op_;
  Dims result_;
  kernels::Attention attention_;
};

}  // namespace

void attendThroughViews(Schedule& schedule) {
  Uses uses(schedule);
  std::vector<bool> isDone(schedule.tasks.size());
  for (Task& task : schedule.tasks) {
    if (!task.op.is<AttentionOp>()) continue;
    AttentionLayout layout(schedule, uses, task);
    if (!layout.measure()) continue;
    const Task* permute = layout.locateResult();
    task.operands = layout.locateOperands();
    task.kernel = schedule.addKernel(kernels::makeAttention(layout.attention(), schedule.isa));
    task.isFused = true;
    if (permute == nullptr) continue;
    task.result = permute->result;
    task.steps.push_back(permute->steps[0]);
    isDone[permute - schedule.tasks.data()] = true;
    // No later view may read through the permute, whose operand is gone.
    uses.forgetWriterOf(permute->result);
  }
  schedule.drop(std::move(isDone));
}

}  // namespace q8c::schedule
