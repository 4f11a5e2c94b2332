#pragma once

#include "ir/target.h"

namespace q8c {

/// The CPUs that the weights are rounded for. Either program runs on any.
Q8C_NAMED_ENUM(CpuTuning, Avx2, Generic)

/// q8c's own executor.
class CpuTarget final : public Target {
 public:
  explicit CpuTarget(CpuTuning tuning = CpuTuning::Generic) : tuning_(tuning) {}

  [[nodiscard]] std::string_view name() const override { return "cpu"; }
  [[nodiscard]] std::optional<std::string> whyNotInt8(const Node& node) const override;
  [[nodiscard]] bool fusesClamp(const Node& node) const override;
  [[nodiscard]] bool writesFloat(const Node& node) const override;
  [[nodiscard]] bool runsDynamic(const Node& /*product*/) const override { return true; }
  [[nodiscard]] int weightsPerLane(const Node& product) const override;

 private:
  CpuTuning tuning_;
};

}  // namespace q8c
