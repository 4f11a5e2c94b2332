// What no stored file holds could change its meaning unnoticed.

#include <filesystem>
#include <map>
#include <set>

#include "q8c/importers/import.h"
#include "quantizer/recipe/recipe_json.h"
#include "runtime/execution/executable.h"
#include "tests/support/testing.h"

namespace q8c::testing {
namespace {

/// That file of each version.
std::vector<std::string> storedAs(const std::string& name) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(sourcePath("tests/compatibility"))) {
    if (entry.is_directory() && std::filesystem::exists(entry.path() / name))
      paths.push_back((entry.path() / name).string());
  }
  return paths;
}

/// By op, the attributes that some use of it sets.
class Coverage {
 public:
  void add(const Op& op) {
    std::set<std::string>& names = attributes_[std::string(op.name())];
    for (const Attribute& attribute : op.nonDefaultAttributes()) names.insert(attribute.name);
  }

  void check() const {
    for (const std::string& name : Op::allNames()) {
      CAPTURE(name);
      const auto found = attributes_.find(name);
      CHECK(found != attributes_.end());
      if (found == attributes_.end()) continue;
      for (const Attribute& attribute : must(Op::create(name)).attributes()) {
        // An average pool takes no other dilation than the default.
        if (name.ends_with("avg_pool") && attribute.name == "dilation") continue;
        CAPTURE(attribute.name);
        CHECK(found->second.contains(attribute.name));
      }
    }
  }

 private:
  std::map<std::string, std::set<std::string>> attributes_;
};

TEST_CASE("the stored graphs have every op, and set each of its attributes") {
  Coverage coverage;
  for (const std::string& path : storedAs("every_op.json")) {
    const Graph graph = must(importModel(path));
    for (const Node& node : graph) {
      if (node.op()) coverage.add(*node.op());
    }
  }
  coverage.check();
}

TEST_CASE("the stored programs have every op, and set each of its attributes") {
  Coverage coverage;
  for (const std::string& path : storedAs("every_op.q8p")) {
    for (const auto& method : must(Executable::loadAll(path, {}))) {
      for (const Listing::Step& step : method->listing().steps) coverage.add(step.op);
    }
  }
  coverage.check();
}

TEST_CASE("the stored recipes have every setting and every condition") {
  std::set<std::string> names;
  for (const std::string& path : storedAs("recipe.json")) {
    const Recipe recipe = must(parseRecipe(readFile(path)));
    names.insert(recipe.global.names.begin(), recipe.global.names.end());
    for (const auto& [conditions, overrides] : recipe.rules) {
      names.insert(overrides.names.begin(), overrides.names.end());
      for (const Rule::Condition& condition : conditions) names.emplace(nameOf(condition.selector));
    }
  }
  std::vector<std::string> wanted = enumNames(Selector{});
  Settings::forEach([&](const char* name, auto /*member*/) { wanted.emplace_back(name); });
  for (const std::string& name : wanted) {
    CAPTURE(name);
    CHECK(names.contains(name));
  }
}

}  // namespace
}  // namespace q8c::testing
