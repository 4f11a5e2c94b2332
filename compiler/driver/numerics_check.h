#pragma once

#include "compiler/driver/job.h"

namespace q8c {

/// Holds the outputs of each graph against those of the one before.
class NumericsCheck {
 public:
  static Result<NumericsCheck> start(const Graph& graph, Job& job, const Evaluator& evaluator);

  /// Gives the SQNR of the worst float output.
  Result<double> compare(const Graph& graph, double leastSqnrDb);

 private:
  NumericsCheck(const Evaluator& evaluator, std::vector<Call> calls)
      : evaluator_(evaluator), calls_(std::move(calls)) {}

  [[nodiscard]] Result<std::vector<Call>> run(const Graph& graph) const;

  const Evaluator& evaluator_;
  std::vector<Call> calls_;
  std::vector<Call> outputs_;
};

}  // namespace q8c
