#include "serializers/vulkan/vulkan_backend.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

#include "ir/op_traits.h"
#include "ir/walks.h"
#include "runtime/vulkan/support.h"
#include "serializers/cpu/cpu_target.h"

namespace q8c {
namespace {

/// Brings the steps of each partition together, and marks those of the device.
Listing inPartitions(Listing listing, const Partitioning& partitioning) {
  llvm::StringMap<const Partition*> partitionOf;
  for (const Partition& each : partitioning.partitions) {
    for (const Node* node : each.nodes) partitionOf[node->name()] = &each;
  }
  std::vector<Listing::Step> steps = std::exchange(listing.steps, {});
  std::vector<size_t> order(steps.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](size_t step) { return partitionOf.lookup(steps[step].name); });

  const size_t first = listing.firstResult();
  std::vector<ValueId> ids(first + steps.size());
  std::iota(ids.begin(), ids.end(), 0);
  for (const size_t index : order) {
    ids[first + index] = static_cast<ValueId>(first + listing.steps.size());
    Listing::Step& step = listing.steps.emplace_back(std::move(steps[index]));
    step.isOnVulkan = partitionOf.lookup(step.name)->isDelegated;
    for (ValueId& operand : step.operands) operand = ids[operand];
  }
  for (Listing::Output& output : listing.outputs) output.value = ids[output.value];
  for (Listing::State& state : listing.states) state.next = ids[state.next];
  return listing;
}

/// It quantizes what the CPU executor does, since that runs whatever the shaders cannot.
class VulkanBackend final : public CpuTarget {
 public:
  [[nodiscard]] std::string_view name() const override { return "vulkan"; }
  [[nodiscard]] bool favorsDynamic() const override { return false; }

  [[nodiscard]] std::optional<std::string> whyDeclined(const Node& node) const override {
    if (node.is<QuantizeOp>() &&
        !lookBackPast<ReshapeOp, PermuteOp>(*node.operand(0)).is<DequantizeOp>())
      return "the CPU checks floats as it quantizes them";
    std::vector<vulkan::OperandInfo> operands;
    for (const Node* operand : node.operands())
      operands.push_back({operand->type(), operand->constant() != nullptr});
    return vulkan::whyUnsupported(*node.op(), operands);
  }

  [[nodiscard]] bool repaysDelegating(const Node& node) const override {
    return node.is<MaxPoolOp>() || !(onlyMovesData(node) || node.is<QuantizeOp, DequantizeOp>());
  }

  [[nodiscard]] Listing arrange(Listing listing, const Partitioning& partitions) const override {
    return inPartitions(std::move(listing), partitions);
  }
};

}  // namespace

std::unique_ptr<Backend> makeVulkanBackend() { return std::make_unique<VulkanBackend>(); }

}  // namespace q8c
