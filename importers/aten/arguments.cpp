#include "importers/aten/arguments.h"

#include "importers/aten/expressions.h"
#include "importers/data/formats/stored_tensor.h"
#include "support/text.h"

namespace q8c::importer {
namespace {

using Type = Parameter::Type;

/// The argument for each parameter.
Result<std::vector<const Argument*>> match(const Schema& schema, const SourceNode& node) {
  const std::vector<Parameter>& parameters = schema.parameters;
  std::vector<const Argument*> matched(parameters.size());
  size_t position = 0;
  for (const Argument& argument : node.arguments) {
    const bool isPositional = argument.keyword.empty();
    const std::optional<size_t> index = isPositional ? position++ : schema.find(argument.keyword);
    if (!index) {
      std::vector<std::string> names;
      names.reserve(parameters.size());
      for (const Parameter& parameter : parameters) names.push_back(parameter.name);
      return makeError("there is no argument '{}', only {}", argument.keyword,
                       joinWithCommas(names));
    }
    if (*index >= parameters.size() || (isPositional && parameters[*index].keywordOnly)) {
      return makeError("at most {} arguments can be positional", *index);
    }
    if (std::exchange(matched[*index], &argument)) {
      return makeError("argument '{}' is given twice", parameters[*index].name);
    }
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (matched[i]) continue;
    if (!parameters[i].defaultValue)
      return makeError("argument '{}' is missing", parameters[i].name);
    matched[i] = &*parameters[i].defaultValue;
  }
  return matched;
}

bool fits(const Value& value, Type type) {
  switch (type) {
    case Type::Tensor:
      return value.node() || value.number();
    case Type::Scalar:
      return value.number() != nullptr || (value.isComplex() && value.rank() == 0);
    case Type::SymInt:
      return value.integer() != nullptr;
    case Type::Int:
      return value.integer() && value.literal();
    case Type::Float:
      return value.literal().has_value();
    case Type::Bool:
      return value.literal() && !isFloat(value.dtype());
    default:
      return false;
  }
}

std::string describe(const Value& value) {
  if (value.node()) return "a tensor";
  if (value.integer() && !value.literal()) return "the dynamic size " + value.integer()->str();
  if (!value.literal()) return "a number that only a run knows";
  if (value.dtype() == DType::Bool) return "a bool";
  return fmt::format("the {} {}", value.integer() ? "integer" : "float", *value.literal());
}

Result<Value> readValue(const Parameter& parameter, const Argument& argument, Builder& builder,
                        Args::Resolver resolve) {
  Value value;
  if (const auto* name = argument.as<std::string>()) value = resolve(*name);
  if (const auto* flag = argument.as<bool>()) value = {builder, Value::Number(*flag)};
  if (const auto* integer = argument.as<int64_t>()) value = {builder, Size(*integer)};
  if (const auto* real = argument.as<double>()) value = {builder, Value::Number(*real)};
  if (value.error()) return *value.error();
  if (parameter.type == Type::SymInt && value.number() && value.dtype() == DType::Int64)
    value = {builder, Q8C_TRY(builder.sizeOf(value))};
  const bool isNone = argument.as<Argument::None>() != nullptr;
  if (isNone ? parameter.itemsTakeNone : fits(value, parameter.type)) return value;
  const std::string given = !value.isNone() ? describe(value) : isNone ? "None" : "a list";
  return makeError("expected {}, not {}", parameter.spelling, given);
}

}  // namespace

Result<Args::Bound> Args::bindOne(const Parameter& parameter, const Argument& argument,
                                  Builder& builder, Resolver resolve) {
  if (parameter.takesNone && argument.as<Argument::None>()) return Bound{.isNone = true};
  if (parameter.type == Type::Text || parameter.type == Type::ScalarType) {
    const auto* text = argument.as<std::string>();
    if (!text) return makeError("expected a string");
    if (parameter.type == Type::ScalarType && !parseEnum<StoredType>(*text) &&
        !text->starts_with("complex")) {
      return makeError("expected one of {}", joinWithCommas(enumNames(StoredType{})));
    }
    return Bound{.text = *text};
  }
  Bound bound;
  if (!parameter.isList) {
    bound.value = Q8C_TRY(readValue(parameter, argument, builder, resolve));
    return bound;
  }
  const auto* list = argument.as<Argument::List>();
  if (!list && parameter.length == 0) return makeError("expected a list, {}", parameter.spelling);
  for (const Argument& item : list ? llvm::ArrayRef(*list) : llvm::ArrayRef(argument)) {
    bound.items.push_back(Q8C_TRY(readValue(parameter, item, builder, resolve)));
  }
  if (bound.items.size() == 1 && parameter.length > 1) {
    bound.items = Values(parameter.length, bound.items[0]);
  }
  return bound;
}

Result<Args> Args::bind(const Schema& schema, const SourceNode& node, Builder& builder,
                        Resolver resolve) {
  const std::vector<const Argument*> matched = Q8C_TRY(match(schema, node));
  Args args(schema, builder, node.results.size());
  for (size_t i = 0; i < matched.size(); ++i) {
    const Parameter& parameter = schema.parameters[i];
    Result<Bound> bound = bindOne(parameter, *matched[i], builder, resolve);
    if (!bound.ok()) return bound.error().within(fmt::format("argument '{}'", parameter.name));
    args.bound_.push_back(bound.take());
  }
  return args;
}

const Args::Bound& Args::find(std::string_view name) const {
  const std::optional<size_t> index = schema_->find(name);
  assert(index);
  return bound_[*index];
}

std::optional<DType> Args::dtype(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  // What is no such type is complex, and so has parts of float32.
  return loadedType(parseEnum<StoredType>(text(name)).value_or(StoredType::Float32));
}

bool Args::involvesComplex() const {
  return asksForComplex() || llvm::any_of(bound_, [](const Bound& bound) {
           return bound.value.isComplex() ||
                  llvm::any_of(bound.items, [](const Value& item) { return item.isComplex(); });
         });
}

Args Args::changed(FunctionRef<Value(const Parameter&, const Value&)> change) const {
  Args args = *this;
  for (const auto& [parameter, bound] : llvm::zip(schema_->parameters, args.bound_)) {
    if (!bound.value.isNone()) bound.value = change(parameter, bound.value);
    for (Value& item : bound.items) item = change(parameter, item);
  }
  return args;
}

Ints Args::integers(std::string_view name) const {
  Ints integers;
  for (const Value& item : values(name)) integers.push_back(item.integer()->value());
  return integers;
}

Shape Args::sizes(std::string_view name) const {
  Shape sizes;
  for (const Value& item : values(name)) sizes.push_back(*item.integer());
  return sizes;
}

Result<int64_t> Args::axis(std::string_view name) const {
  return axisOf(integer(name), self().rank());
}

const Value& Args::base(size_t result) const {
  return schema_->viewedList ? bound_[*schema_->viewedList].items[result] : self();
}

Args Args::withBase(size_t result, const Value& base) const {
  Args args = *this;
  (schema_->viewedList ? args.bound_[*schema_->viewedList].items[result] : args.bound_[0].value) =
      base;
  return args;
}

}  // namespace q8c::importer
