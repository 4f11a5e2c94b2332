#include "runtime/execution/schedule/schedule.h"
#include "runtime/kernels/fused.h"
#include "runtime/kernels/products/requantization.h"

namespace q8c::schedule {
namespace {

/// Smaller values do not repay the search.
constexpr int64_t kLeastElements = 4096;

bool isArithmetic(const Task& task) {
  const auto* binary = task.op.as<BinaryOp>();
  return binary != nullptr && hasQ8Form(binary->fn);
}

bool mayStartChain(const Schedule& schedule, const Task& task) {
  const TensorView& result = schedule.values[task.result];
  return (isArithmetic(task) || task.op.is<ClampOp>()) && !task.isFused && isFloat(result.dtype) &&
         result.elements() >= kLeastElements;
}

/// Takes adjacent tasks for as long as each works on the result of the one before.
class ChainBuilder {
 public:
  explicit ChainBuilder(const Task& first)
      : operands{first.operands[0]}, value(first.operands[0]) {}

  [[nodiscard]] bool append(const Task& task) {
    if (hasQuantized_ || task.isFused || task.needsWholeOperand) return false;
    if (const auto* quantize = task.op.as<QuantizeOp>()) {
      chain.quantizer = kernels::quantizeParams(*quantize);
      hasQuantized_ = true;
    } else if (const auto* clamp = task.op.as<ClampOp>(); clamp != nullptr && !hasClamped_) {
      chain.min = clamp->min;
      chain.max = clamp->max;
      hasClamped_ = true;
    } else if (!isArithmetic(task) || !appendArithmetic(task)) {
      return false;
    }
    value = task.result;
    steps.insert(steps.end(), task.steps.begin(), task.steps.end());
    return true;
  }

  kernels::Chain chain;
  std::vector<ValueId> operands;
  std::vector<size_t> steps;
  ValueId value;

 private:
  [[nodiscard]] bool appendArithmetic(const Task& task) {
    const BinaryFn fn = task.op.as<BinaryOp>()->fn;
    const bool isLeft = task.operands[0] == value;
    if (hasClamped_ || chain.stepCount == std::ssize(chain.steps) ||
        (!isLeft && fn == BinaryFn::Sub))
      return false;
    chain.steps[chain.stepCount++] = fn;
    operands.push_back(task.operands[isLeft ? 1 : 0]);
    return true;
  }

  bool hasClamped_ = false;
  bool hasQuantized_ = false;
};

}  // namespace

void fuseChains(Schedule& schedule) {
  std::vector<Task>& tasks = schedule.tasks;
  if (std::ranges::none_of(tasks, [&](const Task& task) { return mayStartChain(schedule, task); }))
    return;
  const Uses uses(schedule);
  std::vector<bool> isDone(tasks.size());
  for (size_t first = 0, end = 1; first < tasks.size(); first = end++) {
    Task& task = tasks[first];
    if (!mayStartChain(schedule, task)) continue;
    ChainBuilder builder(task);
    if (!builder.append(task)) continue;
    for (; end < tasks.size() && uses.soleReaderOf(builder.value) == &tasks[end] &&
           schedule.values[tasks[end].result].dims == schedule.values[task.result].dims &&
           builder.append(tasks[end]);
         ++end)
      isDone[end] = true;
    if (end == first + 1) continue;
    task.kernel = schedule.addKernel(
        kernels::makeChain(builder.chain, schedule.values[builder.value].dtype, schedule.isa));
    task.operands = std::move(builder.operands);
    task.steps = std::move(builder.steps);
    task.result = builder.value;
    task.isFused = task.isChain = true;
  }
  schedule.drop(std::move(isDone));
}

}  // namespace q8c::schedule
