#pragma once

#include <llvm/ADT/DenseMap.h>

#include "compiler/evaluation/channel_fit.h"
#include "compiler/evaluation/counterparts.h"
#include "compiler/evaluation/output_error.h"
#include "compiler/evaluation/sensitivity.h"
#include "compiler/evaluation/step_runner.h"
#include "q8c/ir/evaluator.h"

namespace q8c {

struct LayerError {
  /// The program's step.
  std::string step;
  SourceOp source;
  /// Int8 or int16 if it is quantized.
  DType precision = DType::Float32;
  /// Of the step alone, on the float graph's operands as the program would round them.
  OutputError own{};
  /// Of the step's result when the whole program runs.
  OutputError accumulated{};
  /// The energy that its own error has at the outputs, relative to theirs. 0 if it is not known.
  double effect = 0;
};

/// Finds where a program's error arises. It runs each step twice, on the program's own values and
/// on the float graph's, as the float graph gets there; so it holds only the values that are live.
class LayerProbe {
 public:
  /// The program and the graph must outlive the probe, and have the same inputs.
  LayerProbe(const Executable& program, const Graph& reference, Isa isa, int threads);

  /// From now on it also measures effects, which holds all of a call's values at once.
  Status measureEffects(const Evaluator& evaluator);

  /// Measures one call, and gives the float graph's outputs. `reference` runs that graph.
  Result<std::vector<Tensor>> run(Evaluation& reference, std::span<const Tensor> inputs);

  /// The largest effect first, and then the worst own error.
  [[nodiscard]] std::vector<LayerError> layers() const;
  /// The int8 steps that could not be compared.
  [[nodiscard]] std::vector<std::string> skipped() const;

 private:
  struct Value {
    Tensor actual{};
    /// What it would be if the layers so far made no error.
    Tensor ideal{};
    /// False while a layer's error is in `ideal`, for want of a fit.
    bool isIdeal = true;
  };
  struct Step {
    Counterpart counterpart;
    StepRunner runner;
    /// The counterpart's value, from when it is computed until the step has run.
    std::optional<Tensor> expected{};
    ChannelFit fit{};
    OutputError own{};
    OutputError accumulated{};
    bool readsInt16 = false;
    double effects = 0;
    int64_t weighedCalls = 0;
  };

  [[nodiscard]] DType precisionOf(size_t index) const;
  Status runReadySteps();
  Status runStep(size_t index);
  /// Measures a result, and puts the float graph's value in the place of its ideal one.
  void measure(Step& step, Tensor expected, Value& result) const;
  void weigh(Step& step, const Tensor& expected, const Tensor& alone) const;

  const Executable& program_;
  const Graph& reference_;
  std::vector<Step> steps_;
  llvm::DenseMap<const Node*, std::vector<size_t>> stepsOf_;
  std::vector<Value> values_;
  std::vector<size_t> lastReader_;
  std::unique_ptr<Sensitivity> sensitivity_;
  Sensitivity::Gradients gradients_;
  Bindings sizes_;
  size_t nextStep_ = 0;
};

}  // namespace q8c
