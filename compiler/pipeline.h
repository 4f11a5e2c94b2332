#pragma once

#include "compiler/backends.h"
#include "compiler/report.h"
#include "importers/import.h"
#include "quantizer/quantize.h"
#include "runtime/program.h"

namespace q8c {

/// Imports a .pt2 or JSON model and runs the float pipeline on it.
Result<Graph> loadFloatGraph(const std::string& path, const ImportOptions& options = {});

struct CompileOptions {
  QuantizeOptions quantization{};
  BackendOptions backend{};
  int threads = 1;
};

struct Compiled {
  std::unique_ptr<Backend> backend;
  Graph graph;
  Partitioning partitioning{};
  /// The graph for q8c's own executor, which stands in for other runtimes when error is measured.
  /// It carries the report as JSON.
  Listing listing{};
  Report report{};
  Signature signature{};

  /// Gives the size in bytes.
  [[nodiscard]] Result<size_t> write(const std::string& path) const {
    return backend->write(path, {graph, partitioning, listing});
  }
};

/// Fails if the back end cannot take the graph or follow the recipe, whatever the statistics.
Status checkCompilable(const Graph& graph, const CompileOptions& options);

/// Quantizes a float graph, unless it is quantized already, and fuses it for the back end.
Result<Compiled> compile(Graph graph, const CompileOptions& options, const Statistics& statistics);

/// A program from a file, with float in place of any int8 inputs and outputs.
Result<std::shared_ptr<const Program>> asFloatProgram(std::shared_ptr<const Program> program,
                                                      const KernelOptions& options = {});

/// The graph as it is, ready to run.
Result<std::shared_ptr<const Program>> toProgram(const Graph& graph, Isa isa = bestIsa());

}  // namespace q8c
