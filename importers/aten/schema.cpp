#include "importers/aten/schema.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>

namespace q8c::importer {
namespace {

using llvm::StringRef;
using Type = Parameter::Type;

/// Splits at the commas that lie outside of brackets.
std::vector<StringRef> splitList(StringRef text) {
  std::vector<StringRef> items;
  size_t start = 0;
  int depth = 0;
  for (size_t i = 0; i <= text.size() && !text.empty(); ++i) {
    const char c = i < text.size() ? text[i] : ',';
    depth += static_cast<int>(c == '[') - static_cast<int>(c == ']');
    if (c != ',' || depth > 0) continue;
    items.push_back(text.slice(start, i).trim());
    start = i + 1;
  }
  return items;
}

Argument parseDefault(StringRef text) {
  if (text == "None") return {};
  if (text == "True" || text == "False") return {text == "True"};
  if (int64_t integer = 0; llvm::to_integer(text, integer, 10)) return {integer};
  if (double real = 0; !text.getAsDouble(real)) return {real};
  if (!text.consume_front("[")) return {text.trim("'\"").str()};
  Argument::List list;
  for (const StringRef item : splitList(text.drop_back())) list.push_back(parseDefault(item));
  return {std::move(list)};
}

Type parseType(StringRef word) {
  if (word == "str" || word == "Device" || word == "Layout" || word == "MemoryFormat") {
    return Type::Text;
  }
  return llvm::StringSwitch<Type>(word)
      .Case("Tensor", Type::Tensor)
      .Case("Scalar", Type::Scalar)
      .Case("SymInt", Type::SymInt)
      .Case("int", Type::Int)
      .Case("float", Type::Float)
      .Case("bool", Type::Bool)
      .Case("ScalarType", Type::ScalarType);
}

Parameter parseParameter(StringRef text) {
  const auto [declaration, defaultText] = text.split('=');
  const auto [spelling, name] = declaration.rsplit(' ');
  Parameter parameter;
  parameter.name = name.str();
  parameter.spelling = spelling.str();
  parameter.type = parseType(spelling.take_while(llvm::isAlpha));
  parameter.isList = spelling.contains('[');
  llvm::to_integer(spelling.split('[').second.split(']').first, parameter.length, 10);
  parameter.takesNone = spelling.back() == '?';
  parameter.itemsTakeNone = spelling.contains("?[");
  if (!defaultText.empty()) parameter.defaultValue = parseDefault(defaultText);
  return parameter;
}

}  // namespace

Schema Schema::parse(std::string_view text) {
  const auto [signature, returns] = StringRef(text).rsplit(") -> ");
  assert(!returns.empty());
  const auto [qualifiedName, parameters] = signature.split('(');
  const bool isQualified = qualifiedName.contains("::");
  const StringRef space = isQualified ? qualifiedName.split("::").first : "aten";
  const auto [name, overload] =
      (isQualified ? qualifiedName.split("::").second : qualifiedName).split('.');

  Schema schema;
  schema.name = space.str() + "." + name.str();
  const bool isPython =
      space == "_operator" || space == "torch" || space == "math" || space == "higher_order";
  schema.overload = overload.empty() && !isPython ? "default" : overload.str();
  schema.returnsOneTensor = returns == "Tensor" || returns == "Tensor(a)";
  schema.returnsNumber = returns == "SymInt" || returns == "Scalar";
  bool keywordOnly = false;
  for (const StringRef parameter : splitList(parameters)) {
    keywordOnly = keywordOnly || parameter == "*";
    if (parameter == "*") continue;
    schema.parameters.push_back(parseParameter(parameter));
    schema.parameters.back().keywordOnly = keywordOnly;
    if (parameter.find("Tensor(a)[]") == 0) schema.viewedList = schema.parameters.size() - 1;
  }
  if (parameters.find("Tensor(a") == 0 && !schema.viewedList) {
    schema.effect = parameters.find("Tensor(a!)") == 0 ? Effect::Writes : Effect::Views;
  }
  return schema;
}

std::optional<size_t> Schema::find(std::string_view keyword) const {
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].name == keyword) return i;
  }
  // dropout() calls its tensor `input`, but dropout_() calls it `self`.
  if (keyword == "self" && name.ends_with('_')) return 0;
  return std::nullopt;
}

}  // namespace q8c::importer
