#include "serializers/xnnpack/control.h"

namespace q8c::xnnpack {
namespace {

Slot copyOf(Method& method, const Slot& tensor) {
  return method.call("clone.out", {tensor, kNone}, tensor);
}

Status emitCond(const Statement& cond, Portable& portable, BodyEmitter& emitter) {
  Method& method = portable.method();
  const Slot holds = emitter.slotOf(*cond.node->operand(0));
  emitter.define(*cond.node, holds);
  const Slot isTaken[] = {holds, portable.unary("bitwise_not.out", holds)};
  for (const Node* merge : cond.exits) emitter.define(*merge, method.allocate(merge->type()));
  for (size_t body = 0; body < 2; ++body) {
    Method::Stretch stretch = method.beginStretch();
    method.leaveUnless(stretch, isTaken[body]);
    Q8C_TRY(emitter.emitBody(cond.bodies[body]));
    for (const Node* merge : cond.exits)
      method.overwrite(emitter.slotOf(*merge), emitter.slotOf(*merge->operand(body)));
    method.endStretch(std::move(stretch), false);
  }
  return {};
}

Status emitLoop(const Statement& loop, Portable& portable, BodyEmitter& emitter) {
  Method& method = portable.method();
  std::vector<Slot> carries;
  for (const Node* next : loop.nexts) {
    carries.push_back(copyOf(method, emitter.slotOf(*next->operand(1)->operand(0))));
    emitter.define(*next->operand(1), carries.back());
    emitter.define(*next, carries.back());
  }
  for (const Node* stack : loop.exits) emitter.define(*stack, method.allocateStack(stack->type()));
  const IntSlot counter = method.compute("add", Size(0), Size(0));

  Method::Stretch stretch = method.beginStretch();
  method.leaveUnless(stretch, method.compute("lt", counter, loop.node->as<LoopOp>()->count));
  for (const auto& [next, carry] : llvm::zip(loop.nexts, carries)) {
    if (next->operand(1)->as<CarryOp>()->isCondition) method.leaveUnless(stretch, carry);
  }
  emitter.define(*loop.node, portable.full(loop.node->type(), counter));
  Q8C_TRY(emitter.emitBody(loop.bodies[0]));
  for (const Node* stack : loop.exits)
    method.append(emitter.slotOf(*stack), emitter.slotOf(*stack->operand(0)), counter);
  std::vector<Slot> values;
  for (const Node* next : loop.nexts) {
    const Slot value = emitter.slotOf(*next->operand(0));
    const auto holdsIt = [&](const Slot& carry) { return method.shareMemory(carry, value); };
    values.push_back(llvm::any_of(carries, holdsIt) ? copyOf(method, value) : value);
  }
  for (const auto& [carry, value] : llvm::zip(carries, values)) method.overwrite(carry, value);
  method.increment(counter);
  method.endStretch(std::move(stretch), true);
  return {};
}

}  // namespace

Status emitControl(const Statement& statement, Portable& portable, BodyEmitter& emitter) {
  return (statement.node->is<LoopOp>() ? emitLoop : emitCond)(statement, portable, emitter);
}

}  // namespace q8c::xnnpack
