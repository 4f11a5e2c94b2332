#pragma once

#include "compiler/search/judge.h"

namespace q8c {

/// The part of the outputs' error that one source op causes.
struct Damage {
  /// By rounding what it reads and writes.
  double activations = 0;
  double weights = 0;
  /// Whether it finds its scales in each call.
  bool isDynamic = false;
  /// The width of its weights, if they are in blocks.
  int64_t blockBits = 0;

  [[nodiscard]] double total() const { return activations + weights; }
};

struct Blame {
  /// By method and source op. Only their ratios mean anything.
  std::vector<std::vector<Damage>> ofLayers;
  /// That of int8 inputs and outputs, which no layer can mend.
  double ofPorts = 0;
  /// False if the error reaches the outputs by ways that have no gradient, or if a call is too
  /// large to hold. Each layer then has its own error, relative to its values.
  bool followsToOutputs = true;
  /// If it does follow: the error that the judge found, in the same units.
  double measured = 0;

  [[nodiscard]] double total() const;
};

/// Finds which layers cause the error in a trial, in a few runs whatever their number. The methods
/// must have kept their `rounding`.
Result<Blame> assignBlame(std::span<const CompiledMethod> program, const Judge& judge,
                          const Verdict& verdict, size_t trial, const PipelineOptions& options);

}  // namespace q8c
