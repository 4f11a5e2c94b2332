#include "runtime/kernels/strides.h"
#include "runtime/execution/schedule/views.h"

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

    takeFactor();
    takeChoices();
    takeAddends();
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
    mixing_ = mixing;
    advance();
    takeResult();
    return std::max(attention.depth, attention.keys) <= kernels::kMaxAttentionDepth;
  }

  /// Finds where the kernel's operands lie, and gives the values that hold them.
  [[nodiscard]] std::vector<ValueId> locateOperands() {
    std::vector<ValueId> operands;
    const auto take = [&](const View& view) {
      operands.push_back(view.base);
      return view.place;
    };
    attention.ofQueries = take(rowsOf(tasks_[0]->operands[0]));
    attention.ofKeys = take(secondOperandOf(*tasks_[0]));
    attention.ofValues = take(secondOperandOf(*mixing_));
    if (choices_) attention.ofChoices = take(rowsOf(*choices_));
    if (addends_) attention.ofAddends = take(rowsOf(*addends_));
    return operands;
  }

  [[nodiscard]] const std::vector<const Task*>& tasks() const { return tasks_; }

  kernels::Attention attention{};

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

  void takeChoices() {
    if (nextAs<WhereOp>() == nullptr) return;
    const float* fill = scalarOf(otherOperand());
    if (fill == nullptr || !hasAllKeys(next()->operands[0])) return;
    choices_ = next()->operands[0];
    attention.terms.fill = *fill;
    attention.terms.fillsWhere = next()->operands[2] == current();
    advance();
  }

  void takeAddends() {
    const auto* binary = nextAs<BinaryOp>();
    if (binary == nullptr || binary->fn != BinaryFn::Add || !hasAllKeys(otherOperand())) return;
    addends_ = otherOperand();
    advance();
  }

  [[nodiscard]] bool hasAllKeys(ValueId mask) const {
    return dimsOf(mask).rank() > 0 && dimsOf(mask).back() == attention.keys;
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
  const Task* mixing_ = nullptr;
  std::optional<ValueId> choices_;
  std::optional<ValueId> addends_;
};

}  // namespace

void fuseAttention(Schedule& schedule) {
  std::vector<Task>& tasks = schedule.tasks;
  Uses uses(schedule);
  std::vector<bool> isDone(tasks.size());
  const auto indexOf = [&](const Task* task) { return task - tasks.data(); };
  std::vector<AttentionMatch> matches;
  for (const Task& task : tasks) {
    if (!task.op.is<DynamicQ8<MatmulOp>>()) continue;
    AttentionMatch found(schedule, uses, task);
    // Two products whose scores are added would both claim the rest.
    const auto isClaimed = [&](const Task* part) {
      return static_cast<bool>(isDone[indexOf(part)]);
    };
    if (!found.match() || std::any_of(found.tasks().begin(), found.tasks().end(), isClaimed))
      continue;
    for (const Task* part : found.tasks()) isDone[indexOf(part)] = true;
    // No view may read through a permute that is now part of a match.
    uses.forgetWriterOf(found.tasks().back()->result);
    matches.push_back(std::move(found));
  }

  std::vector<std::pair<size_t, Task>> fused;
  for (AttentionMatch& found : matches) {
    Task task{found.tasks()[0]->op,         nullptr, found.locateOperands(),
              found.tasks().back()->result, {},      true};
    task.kernel = schedule.addKernel(kernels::makeAttention(found.attention, schedule.isa));
    for (const Task* part : found.tasks()) task.steps.push_back(part->steps[0]);
    fused.emplace_back(indexOf(found.tasks().back()), std::move(task));
  }
  for (auto& [index, task] : fused) {
    tasks[index] = std::move(task);
    isDone[index] = false;
  }
  schedule.drop(std::move(isDone));
}

}  // namespace q8c::schedule
