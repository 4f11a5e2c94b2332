#pragma once

#include "ir/evaluator.h"
#include "ir/graph.h"
#include "ir/target.h"

namespace q8c {

struct PassContext {
  const Target& target;
  const Evaluator& evaluator;
};

Status removeDeadCode(Graph& graph, const PassContext& context);
Status mergeDuplicates(Graph& graph, const PassContext& context);
Status canonicalize(Graph& graph, const PassContext& context);
Status foldConstants(Graph& graph, const PassContext& context);
Status propagateLayout(Graph& graph, const PassContext& context);
Status foldBatchNorm(Graph& graph, const PassContext& context);
Status fuseQ8(Graph& graph, const PassContext& context);
Status splitRefused(Graph& graph, const PassContext& context);

struct Pass {
  std::string_view name;
  std::string_view summary;
  Status (*run)(Graph& graph, const PassContext& context);
};

llvm::ArrayRef<Pass> allPasses();

/// The passes that prepare an imported graph for running in float and for quantization.
const std::vector<std::string>& floatPipeline();

/// Runs passes by name and verifies the graph after each.
Status runPasses(Graph& graph, llvm::ArrayRef<std::string> names, const PassContext& context);

}  // namespace q8c
