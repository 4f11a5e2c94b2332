#pragma once

#include "compiler/backends.h"
#include "compiler/cpu_evaluator.h"
#include "compiler/report/activations.h"
#include "compiler/report/report.h"
#include "compiler/size_bounds.h"
#include "q8c/compiler/extensions.h"
#include "quantizer/quantize.h"
#include "runtime/execution/executable.h"

namespace q8c {

Status runFloatPipeline(Graph& graph, const Poll& poll = {});

struct PipelineOptions {
  QuantizeOptions quantization{};
  BackendOptions backend{};
  int threads = 1;
  /// The user's own.
  std::vector<Pass> passes{};
  bool recordsActivations = false;
  bool keepsRounding = false;
  MaxShapes maxShapes{};
  Poll poll{};

  void extend(const Extensions& extensions);
  [[nodiscard]] CpuEvaluator evaluator() const { return CpuEvaluator(threads, bestIsa(), poll); }
};

/// Runs the user's passes of one stage.
Status runAddedPasses(Graph& graph, Pass::Stage stage, const PipelineOptions& options);

/// A function of the model, quantized and fused for a back end.
struct CompiledMethod {
  std::shared_ptr<const Backend> backend;
  /// Its ports are the model's.
  Graph graph;
  Partitioning partitioning{};
  /// For q8c's own executor, which stands in for other runtimes when error is measured. It carries
  /// the name, and the report as JSON.
  Listing listing{};
  /// As in Backend::Method.
  std::vector<Symbol> bounds{};
  Report report{};
  MethodsByProduct applied{};
  /// Only if asked for.
  std::vector<Activation> activations{};
  /// The graph just before and after the q/dq pairs went in.
  struct Rounding {
    NodeSettings settings;
    Graph before{};
    Graph after{};
  };
  /// Only if asked for.
  std::shared_ptr<Rounding> rounding{};
};

/// Fails if the back end cannot take the model or follow the recipe, whatever the statistics.
Status checkCompilable(const Module& model, const PipelineOptions& options);

/// Quantizes the functions that are not quantized already, each with its statistics, and fuses all
/// for the back end.
Result<std::vector<CompiledMethod>> runPipeline(Module model, const PipelineOptions& options,
                                                std::vector<Statistics> statistics);

/// Writes the back end's file, and gives its size in bytes.
Result<size_t> writeProgram(std::span<const CompiledMethod> methods, const std::string& path);

Result<Executable::Methods> toExecutables(std::span<const CompiledMethod> methods);
/// The same on the CPU, and with the model's float ports, to compare the two.
Result<Executable::Methods> toComparable(std::span<const CompiledMethod> methods);
/// The model as it is, ready to run.
Result<Executable::Methods> toExecutables(const Module& model, Isa isa = bestIsa());

}  // namespace q8c
