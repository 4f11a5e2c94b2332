#pragma once

#include "compiler/report.h"
#include "importers/import.h"
#include "quantizer/quantize.h"
#include "runtime/program.h"
#include "serializers/cpu/cpu_target.h"

namespace q8c {

/// Imports a .pt2 or JSON model and runs the float pipeline on it.
Result<Graph> loadFloatGraph(const std::string& path, const ImportOptions& options = {});

struct CompileOptions {
  QuantizeOptions quantization{};
  CpuTuning tuning = CpuTuning::Avx2;
  int threads = 1;
};

struct Compiled {
  /// Carries the report as JSON.
  Listing listing;
  Report report;
  Signature signature;
};

/// Quantizes a float graph, unless it is quantized already, and fuses it for the CPU executor.
Result<Compiled> compile(Graph graph, const CompileOptions& options, const Statistics& statistics);

/// A program from a file, with float in place of any int8 inputs and outputs.
Result<std::shared_ptr<const Program>> asFloatProgram(std::shared_ptr<const Program> program,
                                                      Isa isa = bestIsa());

/// The graph as it is, ready to run.
Result<std::shared_ptr<const Program>> toProgram(const Graph& graph, Isa isa = bestIsa());

}  // namespace q8c
