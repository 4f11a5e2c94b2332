#pragma once

#include "compiler/evaluation/layer_errors.h"
#include "compiler/evaluation/top1_accuracy.h"
#include "importers/data/calls/labelled_data.h"
#include "runtime/execution/executor.h"

namespace q8c {

/// How a program compares with its float model on some data.
struct Comparison {
  struct Output {
    std::string name;
    OutputError error{};
  };

  size_t calls = 0;
  std::vector<Output> outputs;
  /// Both count nothing unless the data has labels.
  Top1Accuracy referenceAccuracy;
  Top1Accuracy programAccuracy;
  size_t layerCalls = 0;
  /// The largest effect on the outputs first.
  std::vector<LayerError> layers;
  std::vector<std::string> skippedSteps;
};

struct ComparisonOptions {
  /// Layers are measured on this many calls, the first, as that takes several times as long.
  size_t layerCalls = 32;
  int threads = 1;
  Isa isa = bestIsa();
  Clipping clipping = Clipping::Fails;
};

/// Fails unless the program could have been compiled from the graph.
Status checkComparable(const Signature& program, const Signature& reference);

/// `progress` is told the share of the data that is done.
Result<Comparison> compare(const std::shared_ptr<const Executable>& program, const Graph& reference,
                           const LabelledData& data, const ComparisonOptions& options,
                           FunctionRef<void(double)> progress = {});

}  // namespace q8c
