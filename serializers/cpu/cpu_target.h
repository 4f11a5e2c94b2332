#pragma once

#include "ir/target.h"

namespace q8c {

/// q8c's own executor.
class CpuTarget final : public Target {
 public:
  [[nodiscard]] std::string_view name() const override { return "cpu"; }
  [[nodiscard]] std::optional<std::string> whyNotInt8(const Node& node) const override;
  [[nodiscard]] bool fusesClamp(const Node& node) const override;
  [[nodiscard]] bool writesFloat(const Node& node) const override;
};

}  // namespace q8c
