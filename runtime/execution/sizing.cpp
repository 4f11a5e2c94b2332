#include "runtime/execution/sizing.h"

#include <algorithm>

namespace q8c {
namespace {

/// An unrolled loop has thousands of slices that differ only in their start.
constexpr int kMostComparisons = 4;

bool haveSameTypes(std::span<const TensorView> values, std::span<const ValueId> a,
                   std::span<const ValueId> b) {
  return std::ranges::equal(a, b, [&](ValueId x, ValueId y) {
    return values[x].dtype == values[y].dtype && values[x].dims == values[y].dims;
  });
}

}  // namespace

Sizing::Rule Sizing::ruleFor(const Op& op, std::span<const TensorType* const> operands) {
  // The scales go with the weights, so where those have fixed sizes, loading has checked them.
  if (op.is<Q8EmbeddingOp>() && operands[0]->isStatic()) return {GatherOp{}, 1};
  if (operands.size() < 2 || !operands[1]->isStatic()) return {op};
  if (const auto* matmul = op.as<Q8<MatmulOp>>()) return {matmul->op, 2};
  if (const auto* matmul = op.as<DynamicQ8<MatmulOp>>()) return {matmul->product.op, 2};
  if (const auto* conv = op.as<Q8<ConvOp>>()) return {conv->op, 2};
  if (const auto* conv = op.as<DynamicQ8<ConvOp>>()) return {conv->product.op, 2};
  return {op};
}

void Sizing::add(const Listing::Step& step, std::span<const KernelOperand> values) {
  while (isFixed_.size() + 1 < values.size())
    isFixed_.push_back(values[isFixed_.size()].type.isStatic());
  std::vector<const TensorType*> types;
  types.reserve(step.operands.size());
  for (const ValueId operand : step.operands) types.push_back(&values[operand].type);
  Rule& rule = rules_.emplace_back(ruleFor(step.op, types));
  rule.hasSymbols = !rule.op.isStatic();
  rule.result = {values.back().type.dtype, values.back().type.exampleDims()};
  rule.isFixed = !rule.hasSymbols &&
                 std::ranges::all_of(step.operands, [&](ValueId id) { return isFixed_[id]; });
  isFixed_.push_back(rule.isFixed);
  if (rule.isFixed) return;

  std::pair<std::string_view, Ints> key{rule.op.name(), {static_cast<int64_t>(rule.floats)}};
  for (const TensorType* type : types) {
    key.second.push_back(-1 - static_cast<int64_t>(type->dtype));
    for (const Size& size : type->shape) key.second.push_back(size.example());
  }
  auto [candidate, end] = originals_.equal_range(key);
  for (int tried = 0; candidate != end && tried < kMostComparisons; ++tried, ++candidate) {
    if (rules_[candidate->second].op != rule.op) continue;
    rule.twin = candidate->second;
    return;
  }
  originals_.emplace(std::move(key), rules_.size() - 1);
}

Status Sizing::addTasks(const Listing& listing, const Bindings& bindings,
                        schedule::Schedule& schedule) const {
  const std::vector<TensorView>& values = schedule.values;
  std::vector<TensorType> types;
  for (size_t index = 0; index < rules_.size(); ++index) {
    const Listing::Step& step = listing.steps[index];
    const Rule& rule = rules_[index];
    const schedule::Task* twin = rule.twin ? &schedule.tasks[*rule.twin] : nullptr;
    if (twin != nullptr && !haveSameTypes(values, step.operands, twin->operands)) twin = nullptr;
    Op op = !rule.hasSymbols ? step.op : twin != nullptr ? twin->op : step.op.bind(bindings);
    Dims dims = twin != nullptr ? values[twin->result].dims : rule.result.dims;
    if (twin == nullptr && !rule.isFixed) {
      if (types.size() < step.operands.size()) types.resize(step.operands.size());
      for (size_t i = 0; i < step.operands.size(); ++i) {
        const TensorView& operand = values[step.operands[i]];
        types[i].dtype = i < rule.floats ? DType::Float32 : operand.dtype;
        types[i].shape.assign(operand.dims.begin(), operand.dims.end());
      }
      const Result<TensorType> type =
          (rule.hasSymbols ? op : rule.op).infer({types.data(), step.operands.size()});
      if (!type.ok()) return type.error().within("node '" + step.name + "'");
      dims = type->exampleDims();
    }
    schedule.tasks.push_back({std::move(op),
                              nullptr,
                              step.operands,
                              schedule.addValue(rule.result.dtype, dims),
                              {index}});
  }
  return {};
}

}  // namespace q8c
