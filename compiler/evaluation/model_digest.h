#pragma once

#include "compiler/cpu_evaluator.h"

// A program remembers its model by some of the answers that the model gives to seeded input. Unlike
// a hash of the file, those survive a new export and a new release of q8c.
namespace q8c {

/// Empty if the model has no answer to such input.
Floats digestOf(const Graph& model, const CpuEvaluator& evaluator);

enum class ModelMatch : uint8_t { Same, Other, Unknown };

/// Whether the program was compiled from this model, whose signature goes with its own.
ModelMatch matchModel(const Executable& program, const Graph& model, const CpuEvaluator& evaluator);

}  // namespace q8c
