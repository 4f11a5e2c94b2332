#include "compiler/pipeline.h"

#include "compiler/cpu_evaluator.h"
#include "compiler/report_json.h"
#include "importers/import.h"
#include "passes/passes.h"
#include "runtime/q8p_reader.h"
#include "serializers/cpu/cpu_target.h"
#include "serializers/cpu/graph_listing.h"

namespace q8c {

Result<Graph> loadFloatGraph(const std::string& path) {
  Graph graph = Q8C_TRY(importModel(path));
  Q8C_TRY(runPasses(graph, floatPipeline(), {CpuTarget(), CpuEvaluator()}).within(path));
  return graph;
}

Result<Compiled> compile(Graph graph, const CompileOptions& options, Samples calibration) {
  const CpuTarget target;
  const CpuEvaluator evaluator(options.threads);
  if (!isQuantized(graph)) {
    Q8C_TRY(quantize(graph, target, evaluator, options.quantization, calibration));
  }
  Q8C_TRY(runPasses(graph, {"fuse-q8", "merge-duplicates"}, {target, evaluator}));
  Compiled compiled{toListing(graph), buildReport(graph, target)};
  compiled.listing.report = reportToJson(compiled.report, graph.signature());
  return compiled;
}

Result<std::shared_ptr<const Program>> toProgram(const Graph& graph, Isa isa) {
  return Program::create(toListing(graph), isa);
}

Result<bool> isProgramFile(const std::string& path) {
  // The suffix counts too, so that a damaged program is reported as one.
  return isQ8p(Q8C_TRY(mapFile(path)).bytes) || suffixOf(path) == ".q8p";
}

Result<std::shared_ptr<const Program>> openProgram(const std::string& path, Isa isa) {
  if (Q8C_TRY(isProgramFile(path))) return Program::load(path, isa);
  return toProgram(Q8C_TRY(loadFloatGraph(path)), isa).within(path);
}

}  // namespace q8c
