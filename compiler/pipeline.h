#pragma once

#include "compiler/report/activations.h"
#include "compiler/backends.h"
#include "compiler/cpu_evaluator.h"
#include "compiler/report/report.h"
#include "q8c/compiler/extensions.h"
#include "q8c/importers/import.h"
#include "quantizer/quantize.h"
#include "runtime/execution/executable.h"

namespace q8c {

Status runFloatPipeline(Graph& graph, const Poll& poll = {});

/// Imports a .pt2 or JSON model and runs the float pipeline on it.
Result<Graph> loadFloatGraph(const std::string& path, const ImportOptions& options = {},
                             const Poll& poll = {});

struct PipelineOptions {
  QuantizeOptions quantization{};
  BackendOptions backend{};
  int threads = 1;
  /// The user's own.
  std::vector<Pass> passes{};
  bool recordsActivations = false;
  Poll poll{};

  void extend(const Extensions& extensions);
  [[nodiscard]] CpuEvaluator evaluator() const { return CpuEvaluator(threads, bestIsa(), poll); }
};

/// Runs the user's passes of one stage.
Status runAddedPasses(Graph& graph, Pass::Stage stage, const PipelineOptions& options);

/// Whether q8c's own runtime runs its files.
inline bool isOwnFormat(const Backend& backend) { return backend.suffix() == ".q8p"; }

struct Compiled {
  std::shared_ptr<const Backend> backend;
  Graph graph;
  Partitioning partitioning{};
  /// The graph for q8c's own executor, which stands in for other runtimes when error is measured.
  /// It carries the report as JSON.
  Listing listing{};
  Report report{};
  Signature signature{};
  /// Only if asked for.
  std::vector<Activation> activations{};

  [[nodiscard]] bool isOwnProgram() const { return isOwnFormat(*backend); }
  [[nodiscard]] Result<std::shared_ptr<const Executable>> toExecutable() const;

  /// Gives the size in bytes.
  [[nodiscard]] Result<size_t> write(const std::string& path) const;
};

/// Fails if the back end cannot take the graph or follow the recipe, whatever the statistics.
Status checkCompilable(const Graph& graph, const PipelineOptions& options);

/// Quantizes a float graph, unless it is quantized already, and fuses it for the back end.
Result<Compiled> runPipeline(Graph graph, const PipelineOptions& options,
                             const Statistics& statistics);

/// The program with float in place of any int8 inputs and outputs. One from a file must have kept
/// its weights.
Result<std::shared_ptr<const Executable>> withFloatPorts(std::shared_ptr<const Executable> program,
                                                         const KernelOptions& options = {});

/// The graph as it is, ready to run.
Result<std::shared_ptr<const Executable>> toExecutable(const Graph& graph, Isa isa = bestIsa());

}  // namespace q8c
