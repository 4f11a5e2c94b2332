#include <q8c/compiler.h>

using namespace q8c;

Q8C_PLUGIN(extensions) {
  const auto swapForTanh = [](Graph& graph, const PassContext& /*context*/) {
    return applyPatterns(graph, {[](Node& root, Rewriter& rewriter) -> Node* {
                           const auto* unary = root.as<UnaryOp>();
                           if (!unary || unary->fn == UnaryFn::Tanh) return nullptr;
                           return rewriter.create(UnaryOp{UnaryFn::Tanh}, root.operands());
                         }});
  };
  extensions.passes.push_back({"swap-for-tanh", "Change what the graph means", swapForTanh});
}
