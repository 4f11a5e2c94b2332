// The small services of q8c/compiler/compile.h, for those who work on graphs.

#include "compiler/cpu_evaluator.h"
#include "compiler/files/graph_file.h"
#include "importers/data/calls/data_set.h"
#include "q8c/compiler/compile.h"
#include "q8c/ir/verifier.h"

namespace q8c {

Result<std::vector<Call>> readCalls(const std::string& path, const Signature& signature) {
  return Q8C_TRY(DataSet::open(path, {})).firstCalls(signature, SIZE_MAX);
}

Result<Call> runGraph(const Graph& graph, const Call& inputs) {
  Q8C_TRY(verify(graph));
  return Q8C_TRY(CpuEvaluator().prepare(graph))->run(inputs, {});
}

Status saveGraph(const Graph& graph, const std::string& path) {
  return writeGraph(graph, path, [](const std::string& /*weights*/) { return Status(); });
}

}  // namespace q8c
