#include "serializers/vulkan/vulkan_backend.h"

#include "ir/op_traits.h"
#include "ir/walks.h"
#include "runtime/vulkan/support.h"
#include "serializers/cpu/cpu_target.h"

namespace q8c {
namespace {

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

  /// The shaders can do a static product only by itself.
  [[nodiscard]] bool takesAttention(const AttentionOp& attention) const override {
    return attention.scoring.mode != ProductMode::Static &&
           attention.mixing.mode != ProductMode::Static;
  }

  [[nodiscard]] Capabilities capabilities() const override {
    Capabilities all = CpuTarget::capabilities();
    all.delegatesToVulkan = true;
    return all;
  }
};

}  // namespace

std::unique_ptr<Backend> makeVulkanBackend() { return std::make_unique<VulkanBackend>(); }

}  // namespace q8c
