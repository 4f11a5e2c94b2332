#include "compiler/pipeline.h"

#include <llvm/ADT/STLExtras.h>

#include "compiler/cpu_evaluator.h"
#include "compiler/int8_ports.h"
#include "compiler/report_json.h"
#include "passes/passes.h"
#include "serializers/cpu/graph_listing.h"

namespace q8c {

Result<Graph> loadFloatGraph(const std::string& path, const ImportOptions& options) {
  Graph graph = Q8C_TRY(importModel(path, options));
  Q8C_TRY(runPasses(graph, floatPipeline(), {CpuTarget(), CpuEvaluator()}).within(path));
  return graph;
}

Status checkCompilable(const Graph& graph, const CompileOptions& options) {
  const std::unique_ptr<Backend> backend = makeBackend(options.backend);
  const NodeSettings settings = Q8C_TRY(NodeSettings::resolve(options.quantization.recipe, graph));
  if (settings.hasInt8Ports() && backend->suffix() != ".q8p") {
    return makeError(
        "the {} back end keeps the model's float inputs and outputs; int8 ones need a .q8p",
        backend->name());
  }
  if (options.backend.fp16 && options.backend.kind != BackendKind::Qnn)
    return makeError("--fp16 is for --backend qnn alone");
  return backend->check(graph);
}

Result<Compiled> compile(Graph graph, const CompileOptions& options, const Statistics& statistics) {
  Q8C_TRY(checkCompilable(graph, options));
  const NodeSettings settings = Q8C_TRY(NodeSettings::resolve(options.quantization.recipe, graph));
  std::unique_ptr<Backend> backend = makeBackend(options.backend);
  const Backend& target = *backend;
  const CpuEvaluator evaluator(options.threads);
  if (!isQuantized(graph)) {
    Q8C_TRY(quantize(graph, target, evaluator, options.quantization, statistics));
  }
  Q8C_TRY(runPasses(graph, {"fuse-q8", "split-refused", "merge-duplicates"}, {target, evaluator}));
  Q8C_TRY(target.legalize(graph, evaluator));
  Q8C_TRY(runPasses(graph, {"remove-dead-code", "merge-duplicates"}, {target, evaluator}));

  Compiled compiled{std::move(backend), std::move(graph)};
  compiled.partitioning = partition(compiled.graph, target);
  compiled.listing = toListing(compiled.graph);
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

Result<std::shared_ptr<const Program>> asFloatProgram(std::shared_ptr<const Program> program,
                                                      const KernelOptions& options) {
  const auto isInt8 = [](const Port& port) { return port.type.quantization.has_value(); };
  if (llvm::none_of(program->signature().inputs, isInt8) &&
      llvm::none_of(program->signature().outputs, isInt8))
    return program;
  return Program::create(withFloatPorts(program->listing()), options);
}

Result<std::shared_ptr<const Program>> toProgram(const Graph& graph, Isa isa) {
  return Program::create(toListing(graph), {isa});
}

}  // namespace q8c
