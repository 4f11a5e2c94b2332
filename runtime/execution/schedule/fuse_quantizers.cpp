#include <map>

#include "runtime/execution/schedule/schedule.h"
#include "runtime/kernels/fused.h"

namespace q8c::schedule {
namespace {

struct RowQuantizer {
  DynamicRoundOp rounding;
  DType levels;
  std::vector<Task*> products;
};

auto membersOf(const DynamicRoundOp& op) {
  const auto& [min, max, eps, span, symmetric] = op;
  return std::tuple(min, max, eps, span, symmetric);
}

/// The value that holds the same rows before any reshapes.
ValueId sourceOfRows(const Schedule& schedule, const Uses& uses, ValueId value) {
  const int64_t length = schedule.values[value].dims.back();
  for (const Task* task = uses.writerOf(value); task != nullptr && task->op.is<ReshapeOp>();
       task = uses.writerOf(value)) {
    const Dims& before = schedule.values[task->operands[0]].dims;
    if (before.rank() < 2 || before.back() != length) break;
    value = task->operands[0];
  }
  return value;
}

Dims withLast(Dims dims, int64_t size) {
  dims[dims.rank() - 1] = size;
  return dims;
}

/// Appends the quantizer's tasks, and makes its products read them.
void addQuantizer(Schedule& schedule, ValueId source, const RowQuantizer& quantizer,
                  std::vector<Task>& tasks) {
  const Dims floats = schedule.values[source].dims;
  const int64_t rowBytes = kernels::quantizedRowBytes(quantizer.levels, floats.back());
  const ValueId rows = schedule.addValue(DType::Uint8, withLast(floats, rowBytes));
  const Kernel* kernel = schedule.addKernel(
      kernels::makeRowQuantizer(quantizer.rounding, quantizer.levels, schedule.isa));
  tasks.push_back({quantizer.rounding, kernel, {source}, rows, {}});
  for (Task* product : quantizer.products) {
    const Dims dims = withLast(schedule.values[product->operands[0]].dims, rowBytes);
    product->operands[0] = rows;
    if (dims == schedule.values[rows].dims) continue;
    product->operands[0] = schedule.addValue(DType::Uint8, dims);
    tasks.push_back({ReshapeOp{toShape(dims)}, nullptr, {rows}, product->operands[0], {}});
  }
}

}  // namespace

void fusePlaneQuantizers(Schedule& schedule) {
  std::vector<Task>& tasks = schedule.tasks;
  if (std::ranges::none_of(tasks, [](const Task& task) { return task.op.is<QuantizeOp>(); }))
    return;
  const Uses uses(schedule);
  std::vector<bool> isDone(tasks.size());
  for (Task& task : tasks) {
    const auto* quantize = task.op.as<QuantizeOp>();
    const Task* reader = uses.soleReaderOf(task.result);
    const auto* permute = reader != nullptr ? reader->op.as<PermuteOp>() : nullptr;
    if (quantize == nullptr || quantize->dtype() != DType::Int8 || permute == nullptr ||
        permute->order != Ints{0, 2, 3, 1} ||
        schedule.values[task.result].dims[1] > kernels::kMaxPlanes) {
      continue;
    }
    task.kernel = schedule.addKernel(kernels::makePlaneQuantizer(*quantize, schedule.isa));
    task.result = reader->result;
    task.steps.push_back(reader->steps[0]);
    task.isFused = true;
    isDone[reader - tasks.data()] = true;
  }
  schedule.drop(std::move(isDone));
}

void hoistRowQuantizers(Schedule& schedule) {
  const Uses uses(schedule);
  std::map<ValueId, std::vector<RowQuantizer>> ofSource;
  for (Task& task : schedule.tasks) {
    const auto* product = task.op.as<DynamicQ8<MatmulOp>>();
    const std::optional<DType> levels =
        product != nullptr ? task.kernel->traits().rowLevels : std::nullopt;
    if (!levels || schedule.values[task.operands[0]].elements() == 0) continue;
    const DynamicRoundOp rounding = product->rounding();
    std::vector<RowQuantizer>& all = ofSource[sourceOfRows(schedule, uses, task.operands[0])];
    auto same = std::find_if(all.begin(), all.end(), [&](const RowQuantizer& other) {
      return other.levels == *levels && membersOf(other.rounding) == membersOf(rounding);
    });
    if (same == all.end()) same = all.insert(same, {rounding, *levels, {}});
    same->products.push_back(&task);
  }

  if (ofSource.empty()) return;
  std::vector<Task> tasks;
  tasks.reserve(schedule.tasks.size() + ofSource.size());
  const auto addQuantizersOf = [&](ValueId source, bool isHot) {
    const auto found = ofSource.find(source);
    if (found == ofSource.end()) return;
    for (const RowQuantizer& quantizer : found->second) {
      // A product by itself does better to quantize cold rows block by block.
      if (isHot || quantizer.products.size() > 1) addQuantizer(schedule, source, quantizer, tasks);
    }
  };
  for (const auto& [source, all] : ofSource) {
    if (uses.writerOf(source) == nullptr) addQuantizersOf(source, false);
  }
  // A product comes after its rows' writer, so it has not moved yet when it gets its quantizer.
  for (Task& task : schedule.tasks) {
    const ValueId result = task.result;
    const bool isHot = task.op.is<UnaryOp, BinaryOp, ClampOp, LayerNormOp, SoftmaxOp>();
    tasks.push_back(std::move(task));
    addQuantizersOf(result, isHot);
  }
  schedule.tasks = std::move(tasks);
  schedule.drop(std::vector<bool>(schedule.tasks.size()));
}

}  // namespace q8c::schedule
