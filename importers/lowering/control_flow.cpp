#include "importers/lowering/control_flow.h"

#include "importers/aten/expressions.h"

namespace q8c::importer {
namespace {

/// A number that goes through a body as a tensor is a number again afterwards.
Value like(const Value& original, const Value& tensor) {
  return original.number() && tensor.node()
             ? Value(*tensor.builder(), Value::Number(Computed{tensor.node()}))
             : tensor;
}

Value asCondition(Builder& builder, const Value& holds) {
  return reshape(builder.convert(holds, DType::Bool), {});
}

}  // namespace

Values ControlFlow::valuesOf(const Argument& list) const {
  Values values;
  for (const Argument& item : *list.as<Argument::List>()) values.push_back(resolve_(item));
  return values;
}

ControlFlow::Open& ControlFlow::open(const std::set<std::string>& written) {
  std::set<std::string> owners;
  for (const std::string& name : written) {
    if (names_.contains(name) && names_.read(name).node()) owners.insert(names_.ownerOf(name));
  }
  Open& opened = open_.emplace_back();
  opened.written.assign(owners.begin(), owners.end());
  for (const std::string& owner : owners) opened.before.push_back(names_.read(owner));
  return opened;
}

Result<Values> ControlFlow::lower(const SourceNode& marker, const std::set<std::string>& written) {
  if (marker.marker == Marker::Loop) return lowerLoop(marker, open(written));
  if (marker.marker == Marker::If) {
    const Value holds = resolve_(marker.arguments[0]);
    if (holds.isNone()) return makeError("it has no predicate");
    Q8C_TRY(open(written).branches.emplace(builder_, holds).status());
    return Values(1);
  }
  if (marker.marker == Marker::Else) return lowerElse(marker);
  Result<Values> results =
      marker.marker == Marker::EndIf ? lowerEndIf(marker) : lowerEndLoop(marker);
  open_.pop_back();
  return results;
}

Result<Values> ControlFlow::lowerElse(const SourceNode& marker) {
  Open& cond = open_.back();
  cond.values = valuesOf(marker.arguments[1]);
  for (const std::string& owner : cond.written) cond.after.push_back(names_.read(owner));
  for (const auto& [owner, before, after] : llvm::zip(cond.written, cond.before, cond.after)) {
    if (!after.isSameTensorAs(before)) Q8C_TRY(names_.write(owner, before));
  }
  cond.branches->otherwise();
  return Values(1);
}

Result<Values> ControlFlow::lowerEndIf(const SourceNode& marker) {
  Open& cond = open_.back();
  const Values others = valuesOf(marker.arguments[1]);
  if (others.size() != cond.values.size())
    return makeError("the branches give different numbers of results");
  cond.branches->close();
  for (const auto& [owner, after] : llvm::zip(cond.written, cond.after)) {
    const Value other = names_.read(owner);
    if (!other.isSameTensorAs(after))
      Q8C_TRY(names_.write(owner, cond.branches->merge(after, other)));
  }
  Values results;
  for (const auto& [a, b] : llvm::zip(cond.values, others))
    results.push_back(a.isNone() || b.isNone() ? Value() : like(a, cond.branches->merge(a, b)));
  return results;
}

Result<Values> ControlFlow::lowerLoop(const SourceNode& marker, Open& opened) {
  const Value holds = resolve_(marker.arguments[0]);
  const Values firsts = valuesOf(marker.arguments[1]);
  const Values scanned = valuesOf(marker.arguments[2]);
  if (holds.isNone() && scanned.empty())
    return makeError("it has neither a condition nor a tensor to go through");
  const Value first = holds.isNone() ? holds : asCondition(builder_, holds);
  Loop& loop = opened.loop.emplace(builder_, scanned.empty() ? kUnbounded : scanned[0].size(0));
  if (!holds.isNone()) opened.condition = loop.carry(first, true);
  for (const auto& [owner, value] : llvm::zip(opened.written, opened.before)) {
    value = loop.carry(value);
    Q8C_TRY(names_.write(owner, value));
  }
  Values results(1);
  for (const Value& value : firsts)
    results.push_back(opened.values.emplace_back(like(value, loop.carry(value))));
  for (const Value& tensor : scanned) results.push_back(loop.entryOf(tensor));
  return results;
}

Result<Values> ControlFlow::lowerEndLoop(const SourceNode& marker) {
  Open& opened = open_.back();
  Loop& loop = *opened.loop;
  const Values nexts = valuesOf(marker.arguments[2]);
  const Values stacked = valuesOf(marker.arguments[3]);
  if (nexts.size() != opened.values.size())
    return makeError("its body gives another number of values than it carries");
  const Value holds =
      opened.condition.isNone() ? Value() : asCondition(builder_, resolve_(marker.arguments[1]));
  loop.close();
  Values results;
  for (const auto& [carry, next] : llvm::zip(opened.values, nexts))
    results.push_back(like(carry, loop.next(carry, next)));
  for (const Value& value : stacked) results.push_back(value.isNone() ? value : loop.stack(value));
  for (const auto& [owner, carry] : llvm::zip(opened.written, opened.before))
    Q8C_TRY(names_.write(owner, loop.next(carry, names_.read(owner))));
  if (const Value last = holds.isNone() ? holds : loop.next(opened.condition, holds); last.error())
    return *last.error();
  return results;
}

}  // namespace q8c::importer
