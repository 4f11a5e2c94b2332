#include <q8c/compiler.h>

using namespace q8c;

/// x * sigmoid(x) -> silu(x), in either order.
static Node* fuseSilu(Node& root, Rewriter& rewriter) {
  const auto* product = root.as<BinaryOp>();
  if (!product || product->fn != BinaryFn::Mul) return nullptr;
  for (const int side : {0, 1}) {
    Node* x = root.operand(side);
    Node* gate = root.operand(1 - side);
    const auto* unary = gate->as<UnaryOp>();
    if (!unary || unary->fn != UnaryFn::Sigmoid || gate->operand(0) != x) continue;
    if (!gate->soleUser()) continue;  // Another reader would keep the sigmoid alive.
    Node* silu = rewriter.create(UnaryOp{UnaryFn::Silu}, x);
    silu->addOrigins(gate->origins());  // The report then knows where the sigmoid went.
    return silu;
  }
  return nullptr;
}

Q8C_PLUGIN(extensions) {
  extensions.passes.push_back({"fuse-silu", "Turn x * sigmoid(x) into silu(x)",
                               [](Graph& graph, const PassContext& /*context*/) {
                                 return applyPatterns(graph, {fuseSilu});
                               }});
}
