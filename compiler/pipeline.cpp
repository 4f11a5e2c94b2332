#include "compiler/pipeline.h"

#include "compiler/cpu_evaluator.h"
#include "compiler/report_json.h"
#include "passes/passes.h"
#include "serializers/cpu/graph_listing.h"

namespace q8c {

Result<Graph> loadFloatGraph(const std::string& path, const ImportOptions& options) {
  Graph graph = Q8C_TRY(importModel(path, options));
  Q8C_TRY(runPasses(graph, floatPipeline(), {CpuTarget(), CpuEvaluator()}).within(path));
  return graph;
}

Result<Compiled> compile(Graph graph, const CompileOptions& options, const Statistics& statistics) {
  const CpuTarget target(options.tuning);
  const CpuEvaluator evaluator(options.threads);
  if (!isQuantized(graph)) {
    Q8C_TRY(quantize(graph, target, evaluator, options.quantization, statistics));
  }
  Q8C_TRY(runPasses(graph, {"fuse-q8", "merge-duplicates"}, {target, evaluator}));
  Compiled compiled{toListing(graph), buildReport(graph, target)};
  compiled.listing.report = reportToJson(compiled.report, graph.signature());
  return compiled;
}

Result<std::shared_ptr<const Program>> toProgram(const Graph& graph, Isa isa) {
  return Program::create(toListing(graph), isa);
}

}  // namespace q8c
