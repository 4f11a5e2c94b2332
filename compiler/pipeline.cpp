#include "compiler/pipeline.h"

#include <llvm/ADT/STLExtras.h>

#include "compiler/cpu_evaluator.h"
#include "compiler/evaluation/float_ports.h"
#include "compiler/files/output_names.h"
#include "compiler/report/report_json.h"
#include "ir/partitioner.h"
#include "passes/input_slices.h"
#include "passes/passes.h"
#include "q8c/ir/verifier.h"
#include "support/default_arithmetic.h"
#include "serializers/cpu/graph_listing.h"

namespace q8c {
namespace {

std::map<std::string, FloatRange> rangesOfInputs(const Graph& graph, const Statistics& statistics) {
  std::map<std::string, FloatRange> ranges;
  for (const Node* input : graph.inputs()) {
    const ValueStatistics* seen = statistics.of(*input);
    if (seen != nullptr && seen->extremes().isBounded())
      ranges[input->name()] = {seen->extremes().min, seen->extremes().max};
  }
  return ranges;
}

}  // namespace

Status runFloatPipeline(Graph& graph, const Poll& poll) {
  return runPasses(graph, floatPipeline(), {CpuTarget(), CpuEvaluator(1, bestIsa(), poll)});
}

Result<Graph> loadFloatGraph(const std::string& path, const ImportOptions& options,
                             const Poll& poll) {
  Graph graph = Q8C_TRY(importModel(path, options));
  Q8C_TRY(runFloatPipeline(graph, poll).within(path));
  return graph;
}

void PipelineOptions::extend(const Extensions& extensions) {
  llvm::append_range(passes, extensions.passes);
  llvm::append_range(quantization.quantizers, extensions.quantizers);
  llvm::append_range(quantization.observers, extensions.observers);
  llvm::append_range(backend.added, extensions.backends);
}

Status runAddedPasses(Graph& graph, Pass::Stage stage, const PipelineOptions& options) {
  const std::shared_ptr<const Backend> target = Q8C_TRY(makeBackend(options.backend));
  const CpuEvaluator evaluator = options.evaluator();
  for (const Pass& pass : options.passes) {
    if (pass.stage != stage) continue;
    const bool wasQuantized = isQuantized(graph);
    Q8C_TRY(runPass(graph, pass, {*target, evaluator}));
    if (stage == Pass::Stage::Float && !wasQuantized && isQuantized(graph)) {
      return makeError(
          "pass '{}' adds quantized ops, so nothing else would be quantized; give it the stage "
          "Quantized, or write a quantizer",
          pass.name);
    }
    Q8C_TRY(runPasses(graph, {"remove-dead-code"}, {*target, evaluator}));
  }
  return {};
}

Result<std::shared_ptr<const Executable>> Compiled::toExecutable() const {
  const auto* own = dynamic_cast<const CpuTarget*>(backend.get());
  return Executable::create(own ? own->arrange(listing, partitioning) : listing);
}

Result<size_t> Compiled::write(const std::string& path) const {
  Q8C_TRY(checkNamedAs(path, backend->suffix()));
  const DefaultArithmetic arithmetic;
  return backend->write(path, {graph, partitioning, listing});
}

Status checkCompilable(const Graph& graph, const PipelineOptions& options) {
  const std::shared_ptr<const Backend> backend = Q8C_TRY(makeBackend(options.backend));
  const NodeSettings settings = Q8C_TRY(resolveSettings(graph, options.quantization));
  if (settings.hasInt8Ports() && !isOwnFormat(*backend)) {
    return makeError(
        "the {} back end keeps the model's float inputs and outputs; int8 ones need a .q8p",
        backend->name());
  }
  if (options.backend.fp16 && options.backend.name != "qnn")
    return makeError("--fp16 is for --backend qnn alone");
  return backend->check(graph);
}

Result<Compiled> runPipeline(Graph graph, const PipelineOptions& options,
                             const Statistics& statistics) {
  Q8C_TRY(checkCompilable(graph, options));
  const NodeSettings settings = Q8C_TRY(NodeSettings::resolve(options.quantization.recipe, graph));
  std::shared_ptr<const Backend> backend = Q8C_TRY(makeBackend(options.backend));
  const Backend& target = *backend;
  const CpuEvaluator evaluator = options.evaluator();
  std::vector<Activation> activations;
  if (!isQuantized(graph)) {
    const Statistics equalized =
        Q8C_TRY(quantize(graph, target, evaluator, options.quantization, statistics));
    Q8C_TRY(verify(graph).within("quantizing broke the graph"));
    if (options.recordsActivations) activations = findActivations(graph, equalized);
  }
  Q8C_TRY(runAddedPasses(graph, Pass::Stage::Quantized, options));
  Q8C_TRY(runPasses(graph, {"fuse-q8", "split-refused", "merge-duplicates"}, {target, evaluator}));
  Q8C_TRY(quantizeAfterSlicing(graph, settings.int8Inputs));
  Q8C_TRY(runAddedPasses(graph, Pass::Stage::Fused, options));
  const auto legalize = [&](Graph& fused, const PassContext& /*context*/) {
    return target.legalize(fused, evaluator);
  };
  Q8C_TRY(runPass(graph, {fmt::format("legalize for {}", target.name()), "", legalize},
                  {target, evaluator}));
  Q8C_TRY(runPasses(graph, {"remove-dead-code", "merge-duplicates"}, {target, evaluator}));

  Compiled compiled{std::move(backend), std::move(graph)};
  compiled.activations = std::move(activations);
  compiled.partitioning = partition(compiled.graph, target);
  compiled.listing = toListing(compiled.graph);
  compiled.listing.calibratedRanges = rangesOfInputs(compiled.graph, statistics);
  compiled.report = buildReport(compiled.graph, target, compiled.partitioning);
  compiled.signature = compiled.graph.signature();
  Q8C_TRY(useInt8Ports(compiled.listing, settings.int8Inputs, settings.int8Outputs));
  compiled.signature.inputs = compiled.listing.inputs;
  for (size_t i = 0; i < compiled.listing.outputs.size(); ++i) {
    PortType& type = compiled.signature.outputs[i].type;
    type.quantization = compiled.listing.outputs[i].quantization;
    if (type.quantization) type.dtype = DType::Int8;
  }
  compiled.listing.report = reportToJson(compiled.report, compiled.signature);
  return compiled;
}

Result<std::shared_ptr<const Executable>> withFloatPorts(std::shared_ptr<const Executable> program,
                                                         const KernelOptions& options) {
  if (!hasInt8Ports(program->signature())) return program;
  return Executable::create(withFloatPorts(program->listing()), options);
}

Result<std::shared_ptr<const Executable>> toExecutable(const Graph& graph, Isa isa) {
  return Executable::create(toListing(graph), {isa});
}

}  // namespace q8c
