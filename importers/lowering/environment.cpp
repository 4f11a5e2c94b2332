#include "importers/lowering/environment.h"

#include <llvm/ADT/STLExtras.h>

#include "importers/aten/complex.h"
#include "importers/aten/expressions.h"
#include "support/limits.h"

namespace q8c::importer {
namespace {

/// Whether these are all the positions, in order.
bool isEveryPosition(const Node* positions) {
  while (positions->is<ReshapeOp>()) positions = positions->operand(0);
  return positions->is<IotaOp>();
}

}  // namespace

void Environment::define(const std::string& name, const Value& value) {
  Slot& slot = slots_.emplace_back(Slot{value});
  slot.owner = &slot;
  slot.name = names_.insert_or_assign(name, &slot).first->getKey();
}

void Environment::defineView(const std::string& name, const Value& value, const std::string& base,
                             View view) {
  Slot* parent = names_.lookup(base);
  names_[name] = &slots_.emplace_back(
      Slot{value, parent->owner->writes, parent->owner, parent, std::move(view), builder_.source});
}

void Environment::defineAlias(const std::string& name, const std::string& other) {
  Slot* slot = names_.lookup(other);
  names_[name] = slot;
}

Value Environment::read(const std::string& name) {
  Slot* wanted = names_.lookup(name);
  std::vector<Slot*> stale;
  for (Slot* slot = wanted; slot->writes != slot->owner->writes; slot = slot->base) {
    stale.push_back(slot);
  }
  for (Slot* slot : llvm::reverse(stale)) {
    std::swap(builder_.source, slot->source);
    slot->value = slot->view(slot->base->value).withLayout(slot->value.layout());
    std::swap(builder_.source, slot->source);
    slot->writes = slot->owner->writes;
  }
  return wanted->value;
}

/// Where each of a view's elements lies in its owner: the same view, of the owner's positions.
Value Environment::positionsOf(const Slot& view) {
  std::vector<const Slot*> chain;
  for (const Slot* slot = &view; slot->base; slot = slot->base) chain.push_back(slot);
  if (std::ssize(chain) > kMaxViewDepth)
    return makeError("it writes through more than {} views of views; clone() one", kMaxViewDepth);
  const Shape shape = view.owner->value.shape();
  Value positions = reshape(builder_.emit(IotaOp{0, elementCount(shape)}, {}), shape);
  for (const Slot* slot : llvm::reverse(chain)) {
    if (positions.error()) break;
    positions = slot->view(positions.withLayout(slot->base->value.layout()));
  }
  return positions;
}

Status Environment::write(const std::string& name, const Value& value) {
  Slot& slot = *names_.lookup(name);
  Slot& owner = *slot.owner;
  Value whole = value;
  if (&slot != &owner) {
    const Value positions = positionsOf(slot);
    if (positions.error()) return *positions.error();
    whole = byParts(owner.value, value, [&](const Value& old, const Value& part) {
      return isEveryPosition(positions.node()) ? reshape(part, old.shape())
                                               : emit(ScatterOp{}, {old, positions, part});
    });
  }
  if (whole.error()) return *whole.error();
  owner.value = whole.withLayout(owner.value.layout());
  ++owner.writes;

  slot.value = value.withLayout(slot.value.layout());
  slot.writes = owner.writes;
  return {};
}

}  // namespace q8c::importer
