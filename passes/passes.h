#pragma once

#include "q8c/passes/pass.h"

namespace q8c {

Status removeDeadCode(Graph& graph, const PassContext& context);
Status mergeDuplicates(Graph& graph, const PassContext& context);
Status canonicalize(Graph& graph, const PassContext& context);
Status foldConstants(Graph& graph, const PassContext& context);
Status propagateLayout(Graph& graph, const PassContext& context);
Status foldBatchNorm(Graph& graph, const PassContext& context);
/// For another runtime: what is left of weights in blocks becomes floats, and ops that only q8c's
/// executor has are refused.
Status removeExecutorOps(Graph& graph, const PassContext& context);
Status fuseCaches(Graph& graph, const PassContext& context);
Status fuseSpelledLayers(Graph& graph, const PassContext& context);
Status fuseQ8(Graph& graph, const PassContext& context);
Status splitRefused(Graph& graph, const PassContext& context);

/// q8c's own.
llvm::ArrayRef<Pass> allPasses();

/// The passes that prepare an imported graph for running in float and for quantization.
const std::vector<std::string>& floatPipeline();

Result<const Pass*> findPass(std::string_view name, llvm::ArrayRef<Pass> added = {});

/// Runs a pass and verifies the graph. Errors name the pass.
Status runPass(Graph& graph, const Pass& pass, const PassContext& context);
Status runPasses(Graph& graph, llvm::ArrayRef<std::string> names, const PassContext& context,
                 llvm::ArrayRef<Pass> added = {});

/// Gives ops a source op of their own if they lack one and the report would miss them.
void adoptOrphans(Graph& graph);

/// Spells the quantize and dequantize ops of int16 as float arithmetic, for a back end without
/// them.
Status roundWideInFloat(Graph& graph);

}  // namespace q8c
