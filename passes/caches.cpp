// Attention on a cache becomes one op, and a cache whose rows are rounded holds their levels.

#include "ir/caches.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/passes.h"

namespace q8c {
namespace {

class CachePacker {
 public:
  explicit CachePacker(Graph& graph) : graph_(graph) {}

  Status pack(Node& state) {
    const std::string name = state.name();
    Dims dims = state.initialValue()->dims;
    dims[dims.rank() - 1] = PackRowsOp::wordsFor(dims.back());
    Node* packed = graph_.addState(name + ".packed", Tensor::filled(DType::Int32, dims, 0));
    graph_.moveAfter(packed, &state);
    Q8C_TRY(moveReaders(state, packed, packed));
    graph_.rename(packed, name);
    return {};
  }

 private:
  /// Gives the readers of one version of the cache its packed twin, and erases it.
  Status moveReaders(Node& floats, Node* twin, Node* state) {
    while (!floats.uses().empty()) {
      Node& reader = *floats.uses().front().user;
      if (reader.kind() == Node::Kind::Update) {
        // It reads the state too, and must wait for the last write.
        Node* last = reader.operand(1);
        if (last != &floats) {
          Node* write = last;
          while (write->operand(0) != &floats) write = write->operand(0);
          Q8C_TRY(moveWrite(*write, twin, state));
          continue;
        }
        graph_.erase(&reader);
        graph_.addUpdate(state, twin);
      } else if (reader.is<CachedAttentionOp>()) {
        std::vector<Node*> operands = reader.operands().vec();
        std::replace(operands.begin(), operands.end(), &floats, twin);
        Node* attention = Q8C_TRY(emit(reader, *reader.op(), operands));
        attention->continueWorkOf(reader);
        reader.replaceAllUsesWith(attention);
        const std::string name = reader.name();
        graph_.erase(&reader);
        graph_.rename(attention, name);
      } else {
        Q8C_TRY(moveWrite(reader, twin, state));
      }
    }
    graph_.erase(&floats);
    return {};
  }

  Status moveWrite(Node& scatter, Node* twin, Node* state) {
    const Node* choice = rowChoiceOf(scatter);
    const auto* rounding = choice ? scatter.operand(2)->as<DynamicRoundOp>() : nullptr;
    if (!rounding || *rounding != PackRowsOp::rounding())
      return makeError(
          "'{}' now reads a cache that was to be int8; keep the cache's writes in float",
          scatter.name());
    Node* numbers = Q8C_TRY(emit(scatter, IotaOp{0, elementCount(twin->shape())}, {}));
    numbers = Q8C_TRY(emit(scatter, ReshapeOp{twin->shape()}, numbers));
    Node* positions = Q8C_TRY(emit(scatter, *choice->op(), {numbers, choice->operand(1)}));
    Node* rows = Q8C_TRY(emit(scatter, PackRowsOp(), scatter.operand(2)->operand(0)));
    return moveReaders(scatter, Q8C_TRY(emit(scatter, ScatterOp(), {twin, positions, rows})),
                       state);
  }

  Result<Node*> emit(Node& old, const Op& op, llvm::ArrayRef<Node*> operands) {
    Node* node = Q8C_TRY(graph_.addOp(old.name() + ".packed", op, operands, &old));
    node->addOrigins(old.origins());
    return node;
  }

  Graph& graph_;
};

}  // namespace

Status fuseCaches(Graph& graph, const PassContext& context) {
  Q8C_TRY(composeCacheAttentions(graph));
  std::vector<Node*> states = graph.snapshot();
  std::erase_if(states, [](const Node* node) { return !node->holdsRoundedRows; });
  for (Node* state : states) Q8C_TRY(CachePacker(graph).pack(*state));
  return removeDeadCode(graph, context);
}

}  // namespace q8c
