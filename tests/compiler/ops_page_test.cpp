#include <cstdlib>

#include "importers/aten/table.h"
#include "support/files.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

TEST_CASE("docs/ops.md ends with the table of the supported ops", "[golden]") {
  constexpr std::string_view kHeader = "| Topic | Overloads |\n|---|---|\n";
  const std::string path = sourcePath("docs/ops.md");
  const std::string page = readFile(path);
  std::string current = page.substr(0, page.find(kHeader));
  current += kHeader;
  for (const importer::OpGroup& group : importer::listedOverloads()) {
    current += fmt::format("| {} |", group.topic);
    for (const std::string& overload : group.overloads) current += fmt::format(" `{}`", overload);
    current += " |\n";
  }
  if (std::getenv("Q8C_UPDATE_GOLDEN")) must(writeFile(path, current));
  const bool isCurrent = readFile(path) == current;
  INFO("run `make update-golden`");
  CHECK(isCurrent);
}
