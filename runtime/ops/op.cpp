#include "q8c/runtime/ops/op.h"

#include <algorithm>

#include "support/text.h"

namespace q8c {
namespace {

template <class... Ops>
std::vector<Op> defaultsOf(detail::OpList<Ops...> /*ops*/) {
  return {Ops{}...};
}

const std::vector<Op>& defaultOps() {
  static const std::vector<Op> ops = defaultsOf(detail::AllOps{});
  return ops;
}

Attribute::Value readMember(detail::FieldList::EnumRef member) {
  return (*member.names)[*member.value];
}

template <class T>
Attribute::Value readMember(T* member) {
  return Attribute::Value(std::in_place_type<T>, *member);
}

uint8_t valueOf(detail::FieldList::EnumRef member) { return *member.value; }

template <class T>
const T& valueOf(T* member) {
  return *member;
}

Status writeMember(detail::FieldList::EnumRef member, const Attribute::Value& value) {
  const std::vector<std::string>& names = *member.names;
  const auto* name = std::get_if<std::string>(&value);
  const auto found = name ? std::find(names.begin(), names.end(), *name) : names.end();
  if (found == names.end()) return makeError("must be one of {}", joinWithCommas(names));
  *member.value = static_cast<uint8_t>(found - names.begin());
  return {};
}

template <class T>
Status writeMember(T* member, const Attribute::Value& value) {
  if (!std::holds_alternative<T>(value)) return makeError("has the wrong type");
  *member = std::get<T>(value);
  return {};
}

Status writeAttribute(const detail::FieldList& list, const Attribute& attribute) {
  std::vector<std::string> known;
  for (const detail::FieldList::Field& field : list.fields) {
    if (field.name == attribute.name) {
      return std::visit([&](auto member) { return writeMember(member, attribute.value); },
                        field.member);
    }
    known.push_back(field.name);
  }
  return makeError("is unknown; the op has [{}]", joinWithCommas(known));
}

std::vector<Size*> sizesIn(const detail::FieldList& list) {
  std::vector<Size*> sizes;
  for (const detail::FieldList::Field& field : list.fields) {
    if (Size* const* size = std::get_if<Size*>(&field.member)) sizes.push_back(*size);
    if (Shape* const* shape = std::get_if<Shape*>(&field.member)) {
      for (Size& size : **shape) sizes.push_back(&size);
    }
  }
  return sizes;
}

}  // namespace

Op Op::copyWithFields(detail::FieldList& list) const {
  return visit([&]<class T>(const T& op) {
    Op copy = op;
    constexpr size_t kUsualFieldBytes = 8;
    list.fields.reserve(sizeof(T) / kUsualFieldBytes);
    if constexpr (!std::is_empty_v<T>) static_cast<T*>(copy.op_.get())->listFields(list);
    return copy;
  });
}

Result<Op> Op::create(std::string_view name, std::span<const Attribute> attributes) {
  for (const Op& candidate : defaultOps()) {
    if (candidate.name() != name) continue;
    detail::FieldList list;
    Op op = candidate.copyWithFields(list);
    for (const Attribute& attribute : attributes) {
      Q8C_TRY(writeAttribute(list, attribute)
                  .within(fmt::format("attribute '{}' of {}", attribute.name, name)));
    }
    return op;
  }
  return makeError("there is no op '{}'", name);
}

std::vector<std::string> Op::allNames() {
  std::vector<std::string> names;
  for (const Op& op : defaultOps()) names.emplace_back(op.name());
  return names;
}

std::string_view Op::name() const {
  return visit([]<class T>(const T&) { return T::kName; });
}

std::vector<Attribute> Op::attributes() const {
  detail::FieldList list;
  const Op copy = copyWithFields(list);
  std::vector<Attribute> attributes;
  attributes.reserve(list.fields.size());
  for (const detail::FieldList::Field& field : list.fields) {
    attributes.push_back(
        {field.name, std::visit([](auto member) { return readMember(member); }, field.member)});
  }
  return attributes;
}

std::vector<Attribute> Op::nonDefaultAttributes() const {
  const std::vector<Attribute> defaults = defaultOps()[index_].attributes();
  std::vector<Attribute> all = attributes();
  std::vector<Attribute> changed;
  for (size_t i = 0; i < all.size(); ++i) {
    // An enumerator says which function an op is, so it is never left implicit.
    if (std::holds_alternative<std::string>(all[i].value) || all[i].value != defaults[i].value) {
      changed.push_back(std::move(all[i]));
    }
  }
  return changed;
}

Result<TensorType> Op::infer(OperandTypes operands) const {
  const Arity arity = visit([]<class T>(const T&) { return T::kArity; });
  if (operands.size() < arity.min || operands.size() > arity.max) {
    return makeError("{} cannot take {} operands", name(), operands.size());
  }
  Result<TensorType> type = visit([&](const auto& op) { return op.infer(operands); });
  if (!type.ok()) return type.error().within(name());
  if (const Status status = type->check(); !status.ok()) return status.error().within(name());
  return type;
}

Op Op::bind(const Bindings& bindings) const {
  detail::FieldList list{.wantsNames = false};
  Op bound = copyWithFields(list);
  for (Size* size : sizesIn(list)) *size = size->bind(bindings);
  return bound;
}

bool Op::isQ8() const {
  if (const auto* attention = as<AttentionOp>()) {
    return attention->scoring.mode != ProductMode::Float ||
           attention->mixing.mode != ProductMode::Float;
  }
  return is<Q8EmbeddingOp, BlockMatmulOp, BlockEmbeddingOp>() || visit([]<class T>(const T& op) {
           return requires { op.params; }
           || requires { op.product; };
         });
}

bool Op::isStatic() const {
  detail::FieldList list{.wantsNames = false};
  const Op copy = copyWithFields(list);
  const std::vector<Size*> sizes = sizesIn(list);
  return std::all_of(sizes.begin(), sizes.end(), [](Size* size) { return size->isConstant(); });
}

SymbolNames Op::symbols() const {
  detail::FieldList list{.wantsNames = false};
  const Op copy = copyWithFields(list);
  SymbolNames names;
  for (const Size* size : sizesIn(list)) size->addSymbolsTo(names);
  return names;
}

bool Op::operator==(const Op& other) const {
  if (index_ != other.index_) return false;
  detail::FieldList mine{.wantsNames = false};
  detail::FieldList theirs{.wantsNames = false};
  const Op copies[] = {copyWithFields(mine), other.copyWithFields(theirs)};
  return std::ranges::equal(mine.fields, theirs.fields, [](const auto& a, const auto& b) {
    const auto isEqual = [&]<class Member>(const Member& member) {
      return valueOf(member) == valueOf(std::get<Member>(b.member));
    };
    return std::visit(isEqual, a.member);
  });
}

}  // namespace q8c
