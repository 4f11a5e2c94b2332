#include "runtime/execution/schedule/schedule.h"

#include "runtime/kernels/products/weight_store.h"

namespace q8c::schedule {

ValueId Schedule::addValue(DType dtype, const Dims& dims) {
  values.push_back({dtype, dims});
  return static_cast<ValueId>(values.size() - 1);
}

const Kernel* Schedule::addKernel(std::unique_ptr<Kernel> kernel) {
  return kernels.emplace_back(std::move(kernel)).get();
}

ValueId Schedule::addMovement(const Op& op, ValueId operand, const Dims& result) {
  const KernelOperand operands[] = {{values[operand].type()}};
  WeightStore none;
  const Kernel* kernel = addKernel(makeKernel(op, operands, {isa}, none));
  tasks.push_back({op, kernel, {operand}, addValue(operands[0].type.dtype, result), {}});
  return tasks.back().result;
}

void Schedule::drop(std::vector<bool> isDone) {
  std::vector<bool> isRead(values.size());
  for (const ValueId value : kept) isRead[value] = true;
  for (size_t index = tasks.size(); index-- > 0;) {
    const Task& task = tasks[index];
    if (task.op.is<ReshapeOp, PermuteOp, SliceOp, ExpandOp>() && !isRead[task.result])
      isDone[index] = true;
    if (isDone[index]) continue;
    for (const ValueId operand : task.operands) isRead[operand] = true;
  }
  size_t count = 0;
  for (size_t index = 0; index < tasks.size(); ++index) {
    if (isDone[index]) continue;
    if (count < index) tasks[count] = std::move(tasks[index]);
    ++count;
  }
  tasks.erase(tasks.begin() + static_cast<ptrdiff_t>(count), tasks.end());
}

bool worksByElements(const Schedule& schedule, const Task& task) {
  const Op& op = task.op;
  const auto* dequantize = op.as<DequantizeOp>();
  return op.is<UnaryOp, CompareOp, ClampOp, WhereOp, CastOp, QuantizeOp, Q8<BinaryOp>>() ||
         (op.is<BinaryOp>() && isFloat(schedule.values[task.result].dtype)) ||
         (dequantize != nullptr && dequantize->isPerTensor());
}

bool multipliesRows(const Op& op) {
  const auto* dynamic = op.as<DynamicQ8<MatmulOp>>();
  return op.is<MatmulOp, Q8<MatmulOp>>() ||
         (dynamic != nullptr && dynamic->aSpan == ScaleSpan::Row);
}

bool worksByRows(const Schedule& schedule, const Task& task) {
  const auto* softmax = task.op.as<SoftmaxOp>();
  const auto* rounding = task.op.as<DynamicRoundOp>();
  return task.op.is<LookupOp, LayerNormOp>() || multipliesRows(task.op) ||
         (softmax != nullptr && softmax->axis == schedule.values[task.result].dims.rank() - 1) ||
         (rounding != nullptr && rounding->span == ScaleSpan::Row);
}

Uses::Uses(const Schedule& schedule) : uses_(schedule.values.size()) {
  const auto read = [&](ValueId value, const Task* reader) {
    uses_[value].lastReader = reader;
    ++uses_[value].reads;
  };
  for (const Task& task : schedule.tasks) {
    uses_[task.result].writer = &task;
    for (const ValueId operand : task.operands) read(operand, &task);
  }
  for (const ValueId value : schedule.kept) read(value, nullptr);
}

}  // namespace q8c::schedule
