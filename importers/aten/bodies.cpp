#include "importers/aten/bodies.h"

#include "importers/aten/complex.h"

namespace q8c::importer {

Loop::Loop(Builder& builder, const Size& count)
    : builder_(builder),
      outer_(builder.body),
      count_(count),
      index_(builder.emit(LoopOp{count}, {outer_ ? Value(builder, outer_) : Value()})) {
  if (index_.node()) builder.body = index_.node();
}

Value Loop::entryOf(const Value& x) const {
  return byParts(x, [&](const Value& part) { return gather(part, 0, index_); });
}

Value Loop::carry(const Value& first, bool isCondition) {
  return byParts(first, [&](const Value& part) {
    return builder_.emit(CarryOp{isCondition}, {part, index_});
  });
}

Value Loop::next(const Value& carry, const Value& value) {
  return byParts(value, carry, [&](const Value& part, const Value& ofCarry) {
    return builder_.emit(NextOp{}, {builder_.convert(part, ofCarry.dtype()), ofCarry});
  });
}

Value Loop::stack(const Value& value) {
  return byParts(value, [&](const Value& part) {
    return builder_.emit(StackOp{count_}, {part, index_});
  });
}

Branches::Branches(Builder& builder, const Value& holds)
    : builder_(builder),
      outer_(builder.body),
      cond_(builder.emit(CondOp{}, {reshape(builder.convert(holds, DType::Bool), {})})) {
  enter(false);
}

void Branches::enter(bool otherwise) {
  const Value token = builder_.emit(EnterOp{otherwise}, {cond_, cond_});
  if (token.node()) builder_.body = token.node();
  if (token.error()) cond_ = token;
}

Value Branches::merge(const Value& a, const Value& b) {
  Shape shape = a.shape();
  for (int64_t axis = 0; axis < a.rank() && a.rank() == b.rank(); ++axis) {
    const Size first = a.size(axis);
    const Size second = b.size(axis);
    if (first == second) continue;
    const auto [known, isNew] = mergedSizes_.try_emplace({first.str(), second.str()});
    if (isNew) {
      const Size::Range range{std::max<int64_t>(min(first, second).range().min, 0),
                              max(first, second).range().max};
      known->second = Q8C_TRY(builder_.sizeWithin(builder_.emit(MergeOp{}, {first, second, cond_}),
                                                  range, first.example()));
    }
    shape[axis] = known->second;
  }
  return byParts(a, b, [&](const Value& x, const Value& y) {
    return builder_.emit(MergeOp{shape}, {x, y, cond_});
  });
}

}  // namespace q8c::importer
