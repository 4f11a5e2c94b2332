#include "serializers/onnx/control.h"

// The first result of each Loop and If is a zero, on which the checks of its bodies hang.
namespace q8c::onnx {
namespace {

using Ports = std::vector<Model::Port>;

Model::Port portOf(Translation& out, const Node& value) { return {out.get(value), value.shape()}; }

Value translateBody(Translation& out, Checks& checks, const Body& body) {
  for (const Statement& statement : body) translateStatement(out, checks, statement);
  return checks.passed();
}

/// Adds the op, whose results after the first are those of the exits.
void finish(Translation& out, Checks& checks, const Statement& statement, std::string_view op,
            llvm::ArrayRef<Value> inputs, std::vector<Model::Body> bodies) {
  std::vector<const Node*> exits = statement.nexts;
  llvm::append_range(exits, statement.exits);
  std::vector<Type> types{Type::Int64};
  for (const Node* exit : exits) types.push_back(out.typeOf(exit->dtype()));
  out.nameAfter(statement.node->name());
  const std::vector<Value> results = out.opWithBodies(types, op, inputs, std::move(bodies));
  checks.include(results[0]);
  for (const auto& [exit, result] : llvm::zip(exits, llvm::drop_begin(results)))
    out.define(*exit, {result, plainFrame(exit->rank())});
}

void translateCond(Translation& out, Checks& checks, const Statement& cond) {
  const Value holds = out.get(*cond.node->operand(0));
  out.define(*cond.node, {holds, {}});
  std::vector<Model::Body> bodies;
  bodies.reserve(2);
  for (size_t taken = 0; taken < 2; ++taken) {
    bodies.push_back(out.scopedBody(taken == 0 ? "then_branch" : "else_branch", {}, [&] {
      Checks own(out);
      Ports results{{translateBody(out, own, cond.bodies[taken]), {1}}};
      for (const Node* merge : cond.exits) results.push_back(portOf(out, *merge->operand(taken)));
      return results;
    }));
  }
  finish(out, checks, cond, "If", holds, std::move(bodies));
}

/// Whether all conditions hold, of the values that the carries start with or else go on with.
Value conditionOf(Translation& out, const Statement& loop, bool atStart) {
  Value holds = out.scalar(1, Type::Bool);
  for (const Node* next : loop.nexts) {
    const Node& carry = *next->operand(1);
    if (carry.as<CarryOp>()->isCondition)
      holds = out.op("And", {holds, out.get(*(atStart ? carry : *next).operand(0))});
  }
  return holds;
}

void translateLoop(Translation& out, Checks& checks, const Statement& loop) {
  std::vector<Value> inputs{out.size(loop.node->as<LoopOp>()->count), conditionOf(out, loop, true),
                            out.sizes({0})};
  Ports given{{out.bodyInput(Type::Int64), {}},
              {out.bodyInput(Type::Bool), {}},
              {out.bodyInput(Type::Int64), {1}}};
  out.define(*loop.node, {given[0].value, {}});
  for (const Node* next : loop.nexts) {
    const Node& carry = *next->operand(1);
    inputs.push_back(out.get(*carry.operand(0)));
    given.push_back({out.bodyInput(inputs.back().type), carry.shape()});
    out.define(carry, {given.back().value, plainFrame(carry.rank())});
  }
  Model::Body body = out.scopedBody("body", given, [&] {
    Checks own(out);
    own.include(given[2].value);
    const Value passed = translateBody(out, own, loop.bodies[0]);
    Ports results{{conditionOf(out, loop, false), {}}, {passed, {1}}};
    for (const auto* exits : {&loop.nexts, &loop.exits}) {
      for (const Node* exit : *exits) results.push_back(portOf(out, *exit->operand(0)));
    }
    return results;
  });
  finish(out, checks, loop, "Loop", inputs, {std::move(body)});
}

}  // namespace

void translateStatement(Translation& out, Checks& checks, const Statement& statement) {
  const Node& node = *statement.node;
  out.nameAfter(node.name());
  if (node.is<LoopOp>()) return translateLoop(out, checks, statement);
  if (node.is<CondOp>()) return translateCond(out, checks, statement);
  if (node.is<AssertOp>()) return checks.addAssertion(node);
  if (node.is<SizeOp>()) return checks.addSize(node);
  if (!node.is<EnterOp>()) return out.define(node, translateOp(out, node));
  const Frame frame = out.frameOf(*node.operand(0));
  out.define(node, {out.get(*node.operand(0), frame), frame});
}

}  // namespace q8c::onnx
