#include "support/json/writer.h"

#include <llvm/ADT/StringExtras.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace q8c::json {

std::string quoted(std::string_view text) {
  // Names come from files, and need not be UTF-8.
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string number(double value) {
  return std::isfinite(value) ? fmt::format("{}", value) : "null";
}

std::string number(float value) { return std::isfinite(value) ? fmt::format("{}", value) : "null"; }

std::string size(const Size& size) {
  return size.isConstant() ? size.str() : json::quoted(size.str());
}

std::string symbols(const std::vector<Symbol>& symbols) {
  std::vector<Member> entries;
  for (const Symbol& symbol : symbols) {
    std::vector<Member> range{{"min", size(symbol.min)}};
    if (symbol.max != kUnbounded) range.push_back({"max", size(symbol.max)});
    range.push_back({"example", size(symbol.example)});
    if (symbol.dependsOnData) range.push_back({"depends_on_data", "true"});
    entries.push_back({symbol.name, object(range)});
  }
  return object(entries);
}

std::string array(const std::vector<std::string>& items) {
  return "[" + llvm::join(items, ", ") + "]";
}

std::string object(const std::vector<Member>& members) {
  std::vector<std::string> texts;
  texts.reserve(members.size());
  for (const Member& member : members)
    texts.push_back(json::quoted(member.key) + ": " + member.value);
  return "{" + llvm::join(texts, ", ") + "}";
}

std::string arrayOfLines(const std::vector<std::string>& items) {
  if (items.empty()) return "[]";
  std::vector<llvm::StringRef> pieces;
  for (const std::string& item : items)
    pieces.insert(pieces.end(), {pieces.empty() ? "[\n    " : ",\n    ", item});
  pieces.emplace_back("\n  ]");
  return llvm::join(pieces, "");
}

std::string document(const std::vector<Member>& members) {
  // A member may list every node of a graph, so each is copied once.
  std::vector<std::string> heads;
  heads.reserve(members.size());
  std::vector<llvm::StringRef> pieces{"{\n  "};
  for (const Member& member : members) {
    heads.push_back((heads.empty() ? "" : ",\n  ") + json::quoted(member.key) + ": ");
    pieces.insert(pieces.end(), {heads.back(), member.value});
  }
  pieces.emplace_back("\n}\n");
  return llvm::join(pieces, "");
}

}  // namespace q8c::json
