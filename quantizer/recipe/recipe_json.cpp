#include "quantizer/recipe/recipe_json.h"

#include <llvm/ADT/STLExtras.h>

#include "support/checksum.h"
#include "support/json/reader.h"
#include "support/json/writer.h"
#include "support/messages/suggestions.h"
#include "support/text.h"

namespace q8c {
namespace {

constexpr int64_t kRecipeVersion = 2;

template <class T>
T readValue(const Json& json) {
  if constexpr (std::is_same_v<T, bool>) {
    return json.flag();
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return json.integer();
  } else if constexpr (std::is_same_v<T, double>) {
    return json.real();
  } else if constexpr (std::is_same_v<T, std::string>) {
    return json.text();
  } else {
    const std::optional<T> value = parseEnum<T>(json.text());
    if (!value) json.reject("expected one of " + joinWithCommas(enumNames(T{})));
    return value.value_or(T{});
  }
}

template <class T>
std::string encodeValue(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return json::quoted(nameOf(value));
  } else if constexpr (std::is_same_v<T, std::string>) {
    return json::quoted(value);
  } else {
    return fmt::format("{}", value);
  }
}

Rule readRule(const Json& json, bool takesConditions) {
  Rule rule;
  std::vector<std::string> seen;
  for (const Json& member : json.members()) {
    if (llvm::is_contained(seen, member.key())) member.reject("is given twice");
    seen.emplace_back(member.key());
    std::vector<std::string> known =
        takesConditions ? enumNames(Selector{}) : std::vector<std::string>();
    if (llvm::is_contained(known, member.key()))
      rule.conditions.push_back({*parseEnum<Selector>(member.key()), member.text()});
    Settings::forEach([&]<class T>(const char* name, T Settings::*setting) {
      known.emplace_back(name);
      if (member.key() == name) rule.overrides.set(setting, readValue<T>(member));
    });
    if (!llvm::is_contained(known, member.key()))
      member.reject("is unknown" + suggestNames(member.key(), known));
  }
  if (takesConditions && (rule.conditions.empty() || rule.overrides.names.empty())) {
    json.reject(fmt::format("a rule needs a setting, and one of {}",
                            joinWithCommas(enumNames(Selector{}))));
  }
  return rule;
}

std::string encodeRule(const Rule& rule) {
  std::vector<json::Member> members;
  members.reserve(rule.conditions.size());
  for (const auto& [selector, pattern] : rule.conditions)
    members.push_back({nameOf(selector), json::quoted(pattern)});
  Settings::forEach([&](const char* name, auto setting) {
    if (rule.overrides.has(name))
      members.push_back({name, encodeValue(rule.overrides.values.*setting)});
  });
  return json::object(members);
}

std::vector<std::string> readPorts(const Json& json) {
  std::vector<std::string> patterns;
  if (json.kind() == Json::Kind::Bool)
    return json.flag() ? std::vector<std::string>{"*"} : patterns;
  for (const Json& item : json.items()) patterns.push_back(item.text());
  return patterns;
}

std::string encodePatterns(std::vector<std::string> patterns) {
  for (std::string& pattern : patterns) pattern = json::quoted(pattern);
  return json::array(patterns);
}

std::vector<json::Member> membersOf(const Recipe& recipe) {
  std::vector<std::string> rules;
  rules.reserve(recipe.rules.size());
  for (const Rule& rule : recipe.rules) rules.push_back(encodeRule(rule));
  return {{"format", json::quoted("q8c-recipe")},
          {"version", std::to_string(kRecipeVersion)},
          {"preset", encodeValue(recipe.preset)},
          {"global", encodeRule({{}, recipe.global})},
          {"rules", json::arrayOfLines(rules)},
          {"int8_inputs", encodePatterns(recipe.int8Inputs)},
          {"int8_outputs", encodePatterns(recipe.int8Outputs)}};
}

}  // namespace

Result<Recipe> parseRecipe(std::string_view text) {
  const Json root = Q8C_TRY(Json::parse(text));
  if (root.kind() != Json::Kind::Object) return makeError("a recipe is a JSON object");
  Q8C_TRY(root.checkFormat("recipe", kRecipeVersion));
  root.allowKeys({"format", "version", "preset", "global", "rules", "int8_inputs", "int8_outputs",
                  "checksum"});

  Recipe recipe;
  if (root["preset"]) recipe.preset = readValue<Preset>(root["preset"]);
  recipe.global = readRule(root["global"], false).overrides;
  for (const Json& rule : root["rules"].items()) recipe.rules.push_back(readRule(rule, true));
  recipe.int8Inputs = readPorts(root["int8_inputs"]);
  recipe.int8Outputs = readPorts(root["int8_outputs"]);
  Q8C_TRY(root.status());
  return recipe;
}

std::string recipeToJson(const Recipe& recipe) { return json::document(membersOf(recipe)); }

std::string foundRecipeToJson(const Recipe& recipe) {
  const std::string plain = recipeToJson(recipe);
  std::vector<json::Member> members = membersOf(recipe);
  members.push_back(
      {"checksum", fmt::format("\"{:016x}\"", checksumOf(std::array{std::string_view(plain)}))});
  return json::document(members);
}

bool isFoundRecipe(std::string_view text) {
  const Result<Recipe> recipe = parseRecipe(text);
  return recipe.ok() && foundRecipeToJson(*recipe) == text;
}

}  // namespace q8c
