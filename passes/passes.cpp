#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/bodies.h"
#include "ir/user_code.h"
#include "passes/attention.h"
#include "passes/state_writes.h"
#include "q8c/ir/op_kinds.h"
#include "q8c/ir/verifier.h"
#include "support/checksum.h"
#include "support/text.h"

namespace q8c {
namespace {

/// Fusing moves a result by one step at most, but later layers may round differently for that.
constexpr double kFusedSqnrDb = 15;

Status checkPortsKept(const std::vector<Port>& before, const std::vector<Port>& after,
                      std::string_view noun) {
  if (before.size() != after.size())
    return makeError("it has {} {}s, but had {}", after.size(), noun, before.size());
  for (size_t i = 0; i < before.size(); ++i) {
    if (before[i].name == after[i].name && mayBeEqual(before[i].type, after[i].type)) continue;
    return makeError("{} '{}' of {} became '{}' of {}", noun, before[i].name, before[i].type.str(),
                     after[i].name, after[i].type.str());
  }
  return {};
}

Status verifyAfterPass(const Graph& graph, const Signature& before) {
  Q8C_TRY(verify(graph));
  const Signature after = graph.signature();
  Q8C_TRY(checkPortsKept(before.inputs, after.inputs, "input"));
  return checkPortsKept(before.outputs, after.outputs, "output");
}

/// Copies of a graph share their constants' elements, so a change to those would reach the model
/// that errors are measured against.
class ConstantGuard {
 public:
  void watch(const Graph& graph) {
    for (const Node& node : graph) {
      if (const Tensor* tensor = node.constant() ? node.constant() : node.initialValue())
        guarded_.push_back({node.name(), *tensor, checksumOfElements(*tensor)});
    }
  }

  [[nodiscard]] Status check() const {
    for (const auto& [name, tensor, checksum] : guarded_) {
      if (checksumOfElements(tensor) != checksum)
        return makeError("it wrote to the elements of '{}'; change a Tensor::copyOf them", name);
    }
    return {};
  }

 private:
  static uint64_t checksumOfElements(const Tensor& tensor) {
    return checksumOf(
        std::array{std::string_view(static_cast<const char*>(tensor.data), tensor.bytes())});
  }

  struct Guarded {
    std::string name;
    Tensor tensor;
    uint64_t checksum;
  };
  std::vector<Guarded> guarded_;
};

Status fuseAttention(Graph& graph, const PassContext& context) {
  return composeAttention(graph, [&](const AttentionOp& attention) {
    return context.target.takesAttention(attention);
  });
}

Status splitAttention(Graph& graph, const PassContext& /*context*/) {
  return decomposeAttention(graph);
}

Status writeInPlace(Graph& graph, const PassContext& context) {
  if (graph.updates().empty()) return {};
  Q8C_TRY(scatterIntoStates(graph));
  Q8C_TRY(removeDeadCode(graph, context));
  // The layers of a cache have the same positions.
  Q8C_TRY(foldConstants(graph, context));
  return mergeDuplicates(graph, context);
}

}  // namespace

llvm::ArrayRef<Pass> allPasses() {
  static const std::vector<Pass> passes{
      {"remove-dead-code", "Drop nodes that no output depends on", removeDeadCode},
      {"merge-duplicates", "Compute identical nodes once", mergeDuplicates},
      {"canonicalize", "Drop no-ops and give each computation one spelling", canonicalize},
      {"fold-constants", "Compute nodes whose operands are all constants", foldConstants},
      {"layout", "Keep images NHWC from one convolution to the next", propagateLayout},
      {"fold-batch-norm", "Fold per-channel scales and shifts into weights", foldBatchNorm},
      {"fuse-q8", "Turn dequantize -> op -> quantize into int8 ops", fuseQ8, Pass::Stage::Fused,
       kFusedSqnrDb},
      {"split-refused", "Turn int8 ops beyond the back end's limits back into float", splitRefused,
       Pass::Stage::Fused, kFusedSqnrDb},
      {"fuse-caches", "Turn attention on a cache into one op, and pack the caches that are rounded",
       fuseCaches, Pass::Stage::Fused, kFusedSqnrDb},
      {"fuse-layers", "Turn RMS norms and rotary embeddings that are spelled out into ops",
       fuseSpelledLayers, Pass::Stage::Fused, kFusedSqnrDb},
      {"fuse-attention", "Turn matmul -> softmax -> matmul into attention", fuseAttention,
       Pass::Stage::Fused},
      {"split-attention", "Turn attention into the ops that define it", splitAttention},
      {"write-in-place", "Make a write to a state cost what it writes", writeInPlace,
       Pass::Stage::Fused}};
  return passes;
}

const std::vector<std::string>& floatPipeline() {
  static const std::vector<std::string> names{
      "split-attention",
      // Merging comes before folding, so that a shared weight is folded into one constant.
      "remove-dead-code", "merge-duplicates", "fold-constants", "canonicalize", "layout",
      // Layout permutes constants, and brings products next to their scales and shifts.
      "fold-constants", "canonicalize", "fold-batch-norm", "canonicalize", "merge-duplicates"};
  return names;
}

Result<const Pass*> findPass(std::string_view name, llvm::ArrayRef<Pass> added) {
  std::vector<std::string> known;
  for (const llvm::ArrayRef<Pass> passes : {allPasses(), added}) {
    for (const Pass& pass : passes) {
      if (pass.name == name) return &pass;
      known.push_back(pass.name);
    }
  }
  return makeError("there is no pass '{}'; there are {}", name, joinWithCommas(known));
}

void adoptOrphans(Graph& graph) {
  const bool isHandMade = graph.sourceOps.empty();
  for (Node& node : graph) {
    if (!node.op() || !node.origins().empty() || !(isHandMade || isProduct(node))) continue;
    node.addOrigins(static_cast<unsigned>(graph.sourceOps.size()));
    graph.sourceOps.push_back({node.name(), std::string(node.op()->name()), ""});
  }
}

Status runPass(Graph& graph, const Pass& pass, const PassContext& context) {
  const Signature before = graph.signature();
  const std::string place = fmt::format("pass '{}'", pass.name);
  // q8c's own are trusted, and free the weights that they replace as they go.
  const bool isOwn =
      llvm::any_of(allPasses(), [&](const Pass& own) { return own.name == pass.name; });
  ConstantGuard guard;
  if (!isOwn) guard.watch(graph);
  Q8C_TRY(callUserCode([&] { return pass.run(graph, context); }).within(place));
  Q8C_TRY(guard.check().within(place));
  Q8C_TRY(verifyAfterPass(graph, before).within(place + " broke the graph"));
  adoptOrphans(graph);
  return noteBodies(graph);
}

Status runPasses(Graph& graph, llvm::ArrayRef<std::string> names, const PassContext& context,
                 llvm::ArrayRef<Pass> added) {
  for (const std::string& name : names)
    Q8C_TRY(runPass(graph, *Q8C_TRY(findPass(name, added)), context));
  return {};
}

}  // namespace q8c
