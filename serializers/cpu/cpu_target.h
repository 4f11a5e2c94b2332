#pragma once

#include "q8c/serializers/backend.h"
#include "runtime/format/listing.h"

namespace q8c {

/// The CPUs that the weights are rounded for. Either program runs on any.
Q8C_NAMED_ENUM(CpuTuning, Avx2, Generic)

/// q8c's own executor.
class CpuTarget : public Backend {
 public:
  explicit CpuTarget(CpuTuning tuning = CpuTuning::Generic) : tuning_(tuning) {}

  [[nodiscard]] std::string_view name() const override { return "cpu"; }
  [[nodiscard]] std::optional<std::string> whyNotInt8(const Node& node) const override;
  [[nodiscard]] bool fusesClamp(const Node& node) const override;
  [[nodiscard]] bool writesFloat(const Node& node) const override;
  [[nodiscard]] bool hasTables() const override { return true; }
  [[nodiscard]] std::optional<ScaleSpan> dynamicSpan(const Node& product) const override;
  [[nodiscard]] WeightLimits weightLimits(const Node& product) const override;
  /// Leaves an input's first static scale to a quantize, which can check what it cuts off.
  [[nodiscard]] Status legalize(Graph& graph, const Evaluator& evaluator) const override;
  [[nodiscard]] std::string_view suffix() const override { return ".q8p"; }
  [[nodiscard]] Result<size_t> write(const std::string& path, const Input& input) const override;

  /// The listing as its file holds it.
  [[nodiscard]] virtual Listing arrange(Listing listing, const Partitioning& /*partitions*/) const {
    return listing;
  }

 private:
  CpuTuning tuning_;
};

}  // namespace q8c
