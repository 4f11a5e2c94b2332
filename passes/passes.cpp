#include "passes/passes.h"

#include "ir/verifier.h"

namespace q8c {
namespace {

constexpr std::array kPasses{
    Pass{"remove-dead-code", "Drop nodes that no output depends on", removeDeadCode},
    Pass{"merge-duplicates", "Compute identical nodes once", mergeDuplicates},
    Pass{"canonicalize", "Drop no-ops and give each computation one spelling", canonicalize},
    Pass{"fold-constants", "Compute nodes whose operands are all constants", foldConstants},
    Pass{"layout", "Keep images NHWC from one convolution to the next", propagateLayout},
    Pass{"fold-batch-norm", "Fold per-channel scales and shifts into weights", foldBatchNorm},
    Pass{"fuse-q8", "Turn dequantize -> op -> quantize into int8 ops", fuseQ8},
    Pass{"split-refused", "Turn int8 ops beyond the back end's limits back into float",
         splitRefused},
};

Result<const Pass*> findPass(std::string_view name) {
  std::vector<std::string> known;
  for (const Pass& pass : kPasses) {
    if (pass.name == name) return &pass;
    known.emplace_back(pass.name);
  }
  return makeError("there is no pass '{}'; there are {}", name, joinWithCommas(known));
}

}  // namespace

llvm::ArrayRef<Pass> allPasses() { return kPasses; }

const std::vector<std::string>& floatPipeline() {
  static const std::vector<std::string> names{
      // Merging comes before folding, so that a shared weight is folded into one constant.
      "remove-dead-code", "merge-duplicates", "fold-constants", "canonicalize", "layout",
      // Layout permutes constants, and brings products next to their scales and shifts.
      "fold-constants", "canonicalize", "fold-batch-norm", "canonicalize", "merge-duplicates"};
  return names;
}

Status runPasses(Graph& graph, llvm::ArrayRef<std::string> names, const PassContext& context) {
  for (const std::string& name : names) {
    const Pass* pass = Q8C_TRY(findPass(name));
    Q8C_TRY(pass->run(graph, context));
    Q8C_TRY(verify(graph).within(fmt::format("pass '{}' broke the graph", name)));
  }
  return {};
}

}  // namespace q8c
