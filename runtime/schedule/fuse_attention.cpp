#include "runtime/kernels/strides.h"
#include "runtime/schedule/views.h"

namespace q8c::schedule {
namespace {

/// Follows the sole readers of a product's scores, and gathers what the kernel needs.
class AttentionMatch {
 public:
  AttentionMatch(const Schedule& schedule, const Uses& uses, const Task& scoring)
      : schedule_(schedule),
        uses_(uses),
        dims_(schedule.values[scoring.result].dims),
        tasks_{&scoring} {}

  [[nodiscard]] bool match() {
    const Task& scoring = *tasks_[0];
    if (!takeProduct(scoring, attention.scoring) ||
        !isFloat(attention.scoring.product.params.dtype))
      return false;
    const int rank = dims_.rank();
    attention.batches = Dims(std::span(dims_.begin(), dims_.end() - 2));
    attention.queries = dims_[rank - 2];
    attention.keys = dims_.back();
    attention.depth = dimsOf(scoring.operands[0]).back();

    std::vector<ValueId> masks;
    takeFactor();
    takeChoices(masks);
    takeAddends(masks);
    const auto* softmax = nextAs<SoftmaxOp>();
    if (softmax == nullptr || softmax->log || softmax->axis != rank - 1) return false;
    attention.safe = softmax->safe;
    advance();

    const Task* mixing = next();
    if (mixing == nullptr || mixing->operands[0] != current() ||
        !takeProduct(*mixing, attention.mixing))
      return false;
    const Dims& mixed = dimsOf(mixing->result);
    if (mixed.rank() != rank || !std::equal(dims_.begin(), dims_.end() - 1, mixed.begin()))
      return false;
    attention.width = mixed.back();
    advance();
    takeResult();

    const View queries = rowsOf(scoring.operands[0]);
    const View keys = secondOperandOf(scoring);
    const View values = secondOperandOf(*mixing);
    attention.ofQueries = queries.place;
    attention.ofKeys = keys.place;
    attention.ofValues = values.place;
    operands = {queries.base, keys.base, values.base};
    operands.insert(operands.end(), masks.begin(), masks.end());
    return true;
  }

  [[nodiscard]] const std::vector<const Task*>& tasks() const { return tasks_; }

  kernels::Attention attention{};
  std::vector<ValueId> operands;

 private:
  [[nodiscard]] const Dims& dimsOf(ValueId value) const { return schedule_.values[value].dims; }
  [[nodiscard]] ValueId current() const { return tasks_.back()->result; }
  [[nodiscard]] const Task* next() const { return uses_.soleReaderOf(current()); }
  void advance() { tasks_.push_back(next()); }

  /// The next op, if it has that type and keeps the scores' sizes.
  template <class T>
  [[nodiscard]] const T* nextAs() const {
    return next() != nullptr && dimsOf(next()->result) == dims_ ? next()->op.as<T>() : nullptr;
  }

  [[nodiscard]] bool takeProduct(const Task& task, DynamicQ8<MatmulOp>& op) const {
    const auto* product = task.op.as<DynamicQ8<MatmulOp>>();
    if (product == nullptr || product->aSpan != ScaleSpan::Row || task.operands.size() != 2)
      return false;
    const TensorView& second = schedule_.values[task.operands[1]];
    op = *product;
    return isFloat(second.dtype) && second.elements() > 0 && dimsOf(task.result).elements() > 0;
  }

  [[nodiscard]] const float* scalarOf(ValueId value) const {
    const TensorView& view = schedule_.values[value];
    return view.elements() == 1 ? static_cast<const float*>(view.data) : nullptr;
  }

  /// The operand of the next task that is not the scores, among its last two.
  [[nodiscard]] ValueId otherOperand() const {
    const std::vector<ValueId>& all = next()->operands;
    return all.back() == current() ? all[all.size() - 2] : all.back();
  }

  void takeFactor() {
    const auto* binary = nextAs<BinaryOp>();
    if (binary == nullptr) return;
    const float* factor = scalarOf(otherOperand());
    const bool divides = binary->fn == BinaryFn::Div && next()->operands[0] == current();
    if (factor == nullptr || !(divides || binary->fn == BinaryFn::Mul)) return;
    attention.terms.factor = *factor;
    attention.terms.divides = divides;
    advance();
  }

  void takeChoices(std::vector<ValueId>& masks) {
    if (nextAs<WhereOp>() == nullptr) return;
    const float* fill = scalarOf(otherOperand());
    if (fill == nullptr || !takeMask(next()->operands[0], attention.ofChoices, masks)) return;
    attention.terms.fill = *fill;
    attention.terms.fillsWhere = next()->operands[2] == current();
    advance();
  }

  void takeAddends(std::vector<ValueId>& masks) {
    const auto* binary = nextAs<BinaryOp>();
    if (binary != nullptr && binary->fn == BinaryFn::Add &&
        takeMask(otherOperand(), attention.ofAddends, masks))
      advance();
  }

  bool takeMask(ValueId mask, std::optional<kernels::Strided>& place,
                std::vector<ValueId>& masks) const {
    if (dimsOf(mask).rank() == 0 || dimsOf(mask).back() != attention.keys) return false;
    const View view = rowsOf(mask);
    place = view.place;
    masks.push_back(view.base);
    return true;
  }

  /// Writes straight into the place of a permute that puts the heads side by side.
  void takeResult() {
    const Dims dense = kernels::denseStrides(dimsOf(current()));
    attention.ofResult.strides = dense;
    const auto* permute = next() != nullptr ? next()->op.as<PermuteOp>() : nullptr;
    if (permute == nullptr || permute->order.back() != dense.rank() - 1) return;
    advance();
    const Dims permuted = kernels::denseStrides(dimsOf(current()));
    for (int axis = 0; axis < dense.rank(); ++axis)
      attention.ofResult.strides[permute->order[axis]] = permuted[axis];
  }

  [[nodiscard]] View broadcast(View view) const {
    view.place.strides = kernels::withLeadingZeros(view.place.strides, dims_.rank());
    return view;
  }

  /// A view whose last axis is dense.
  [[nodiscard]] View rowsOf(ValueId value) const {
    const View view = viewOf(schedule_, uses_, value);
    return broadcast(view.place.strides.back() == 1 ? view : denseView(schedule_, value));
  }

  /// A view as [..., depth, columns], of which one is dense.
  [[nodiscard]] View secondOperandOf(const Task& product) const {
    const ValueId value = product.operands[1];
    View view = broadcast(viewOf(schedule_, uses_, value));
    Dims& strides = view.place.strides;
    const int last = dims_.rank() - 1;
    if (strides[last] != 1 && strides[last - 1] != 1) {
      view = broadcast(denseView(schedule_, value));
      strides[last] = 1;
    }
    if (product.op.as<DynamicQ8<MatmulOp>>()->product.op.transposeB)
      std::swap(strides[last], strides[last - 1]);
    return view;
  }

  const Schedule& schedule_;
  const Uses& uses_;
  /// Of the scores.
  Dims dims_;
  std::vector<const Task*> tasks_;
};

}  // namespace

void fuseAttention(Schedule& schedule) {
  std::vector<Task>& tasks = schedule.tasks;
  Uses uses(schedule);
  std::vector<bool> isDone(tasks.size());
  std::vector<std::pair<size_t, Task>> fused;
  for (size_t index = 0; index < tasks.size(); ++index) {
    if (isDone[index] || !tasks[index].op.is<DynamicQ8<MatmulOp>>()) continue;
    AttentionMatch found(schedule, uses, tasks[index]);
    if (!found.match()) continue;
    std::unique_ptr<Kernel> kernel = kernels::makeAttention(found.attention, schedule.isa);
    if (!kernel) continue;
    Task task{tasks[index].op,
              schedule.addKernel(std::move(kernel)),
              found.operands,
              found.tasks().back()->result,
              {},
              true};
    for (const Task* part : found.tasks()) {
      task.steps.insert(task.steps.end(), part->steps.begin(), part->steps.end());
      isDone[part - tasks.data()] = true;
    }
    // Later views must not read through a permute that is now part of this task.
    uses.forgetWriterOf(task.result);
    fused.emplace_back(found.tasks().back() - tasks.data(), std::move(task));
  }
  for (auto& [index, task] : fused) {
    tasks[index] = std::move(task);
    isDone[index] = false;
  }
  schedule.drop(std::move(isDone));
}

}  // namespace q8c::schedule
