#pragma once

#include "q8c/serializers/backend.h"

namespace q8c {

/// q8c's own executor.
class CpuTarget : public Backend {
 public:
  explicit CpuTarget(CpuTuning tuning = CpuTuning::Generic) : tuning_(tuning) {}

  [[nodiscard]] std::string_view name() const override { return "cpu"; }
  [[nodiscard]] std::optional<std::string> whyNotInt8(const Node& node) const override;
  [[nodiscard]] bool fusesClamp(const Node& node) const override;
  [[nodiscard]] bool writesFloat(const Node& node) const override;
  [[nodiscard]] bool takesAttention(const AttentionOp& /*attention*/) const override {
    return true;
  }
  [[nodiscard]] bool hasInt16(const Node& node) const override;
  [[nodiscard]] std::optional<BlockForm> blockForm(int64_t /*bits*/) const override {
    return BlockForm{.hasTables = true, .takesRows = true, .mixes = true};
  }
  [[nodiscard]] bool packsCaches() const override { return true; }
  [[nodiscard]] bool favorsSymmetricInt16() const override { return true; }
  [[nodiscard]] bool hasFineMatmuls() const override { return true; }
  [[nodiscard]] double int16Slowdown() const override {
    return tuning_ == CpuTuning::Generic ? 2 : 1.5;
  }
  [[nodiscard]] double floatSlowdown() const override { return 3; }
  [[nodiscard]] bool hasTables() const override { return true; }
  [[nodiscard]] std::optional<ScaleSpan> dynamicSpan(const Node& product) const override;
  [[nodiscard]] WeightLimits weightLimits(const Node& product) const override;
  /// Leaves an input's first static scale to a quantize, which can check what it cuts off.
  [[nodiscard]] Status legalize(Graph& graph, const Evaluator& evaluator) const override;
  [[nodiscard]] Capabilities capabilities() const override {
    return {.isNative = true,
            .hasInt8Ports = true,
            .hasInt16 = true,
            .hasMethods = true,
            .sharesState = true,
            .hasControlFlow = true};
  }
  [[nodiscard]] std::string_view suffix() const override { return ".q8p"; }
  [[nodiscard]] Result<size_t> write(const std::string& path, const Input& input) const override;

 private:
  CpuTuning tuning_;
};

}  // namespace q8c
