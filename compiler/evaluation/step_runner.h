#pragma once

#include "runtime/execution/executable.h"

namespace q8c {

/// Runs one step of a listing alone, on any operands.
class StepRunner {
 public:
  /// The listing must outlive the runner.
  StepRunner(const Listing& listing, size_t step, Isa isa, int threads)
      : listing_(listing), step_(listing.steps[step]), isa_(isa), threads_(threads) {}

  /// Takes all the operands, the constants too. New sizes pack the weights anew.
  Result<Tensor> run(const std::vector<Tensor>& operands, const Bindings& sizes);

 private:
  [[nodiscard]] bool isConstant(ValueId value) const;
  Status prepare(const std::vector<Tensor>& operands, const Bindings& sizes);

  const Listing& listing_;
  const Listing::Step& step_;
  Isa isa_;
  int threads_;
  Bindings sizes_;
  std::shared_ptr<const Executable> program_;
};

}  // namespace q8c
