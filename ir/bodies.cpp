#include "ir/bodies.h"

#include "runtime/execution/flow/bodies.h"

namespace q8c {
namespace {

/// `ops` has the node of each step.
Body withNodes(const flow::Body& steps, const std::vector<const Node*>& ops) {
  Body body;
  for (const flow::Statement& step : steps) {
    Statement& statement = body.emplace_back(Statement{
        ops[step.step], {withNodes(step.bodies[0], ops), withNodes(step.bodies[1], ops)}});
    for (const size_t next : step.nexts) statement.nexts.push_back(ops[next]);
    for (const size_t exit : step.exits) statement.exits.push_back(ops[exit]);
  }
  return body;
}

void addOwners(const Body& body, Owner owner, llvm::DenseMap<const Node*, Owner>& owners) {
  const auto place = [&](const Node* node) {
    if (owner.node) owners[node] = owner;
  };
  for (const Statement& statement : body) {
    place(statement.node);
    llvm::for_each(statement.nexts, place);
    llvm::for_each(statement.exits, place);
    for (const Node* next : statement.nexts) owners[next->operand(1)] = {statement.node};
    for (const bool otherwise : {false, true})
      addOwners(statement.bodies[otherwise ? 1 : 0], {statement.node, otherwise}, owners);
  }
}

}  // namespace

bool hasControl(const Graph& graph) {
  return llvm::any_of(graph, [](const Node& node) { return node.op() && node.op()->isControl(); });
}

Result<Body> findBodies(const Graph& graph) {
  Listing listing;
  listing.symbols = graph.symbols;
  listing.inputs.emplace_back();
  // Value 0 stands for all that no op computes.
  llvm::DenseMap<const Node*, ValueId> ids;
  std::vector<const Node*> ops;
  for (const Node& node : graph) {
    std::vector<ValueId> operands;
    for (const Node* operand : node.operands()) operands.push_back(ids.lookup(operand));
    if (!node.definesValue()) listing.outputs.push_back({node.name(), operands.back()});
    if (!node.op()) continue;
    listing.steps.push_back({node.name(), *node.op(), std::move(operands)});
    ops.push_back(&node);
    ids[&node] = static_cast<ValueId>(ops.size());
  }
  return withNodes(Q8C_TRY(flow::findBodies(listing)), ops);
}

llvm::DenseMap<const Node*, Owner> ownersOf(const Body& main) {
  llvm::DenseMap<const Node*, Owner> owners;
  addOwners(main, {}, owners);
  return owners;
}

Status noteBodies(Graph& graph) {
  const auto owners = ownersOf(hasControl(graph) ? Q8C_TRY(findBodies(graph)) : Body());
  for (Node& node : graph) {
    const Node* owner = owners.lookup(&node).node;
    const auto* loop = owner ? owner->as<LoopOp>() : nullptr;
    node.isInBody = owner != nullptr;
    node.runs = owner ? owner->runs : 1;
    if (loop && loop->count != kUnbounded) node.runs = (loop->count * node.runs).example();
  }
  return {};
}

void eraseDead(Graph& graph, FunctionRef<bool(const Node&)> isDead) {
  const bool findsSizes =
      llvm::any_of(graph.symbols, [](const Symbol& symbol) { return symbol.dependsOnData; });
  SymbolNames named;
  for (Node& node : llvm::reverse(graph)) {
    const auto* size = node.as<SizeOp>();
    if (size && node.uses().empty() && !named.contains(size->symbol.str())) {
      std::erase_if(graph.symbols,
                    [&](const Symbol& symbol) { return Size(symbol) == size->symbol; });
      graph.erase(&node);
    } else if (isDead(node)) {
      graph.erase(&node);
    } else if (findsSizes && node.op()) {
      named.merge(node.op()->symbols());
    }
  }
}

}  // namespace q8c
