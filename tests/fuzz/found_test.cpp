// tests/fuzz/found/TARGET/ holds inputs that once crashed q8c. The sanitizers see some faults that
// a plain build does not.

#include <filesystem>

#include "tests/fuzz/targets.h"
#include "tests/support/testing.h"

namespace q8c::testing {
namespace {

namespace fs = std::filesystem;

TEST_CASE("what the fuzzers found is refused, or accepted if its name says so") {
  for (const auto& entry : fs::recursive_directory_iterator(sourcePath("tests/fuzz/found"))) {
    if (!entry.is_regular_file()) continue;
    const fs::path& path = entry.path();
    INFO(path.string());
    const fuzz::Target* target = fuzz::findTarget(path.parent_path().filename().string());
    REQUIRE(target != nullptr);
    CHECK(target->run(readFile(path)) == path.filename().string().starts_with("valid_"));
  }
}

}  // namespace
}  // namespace q8c::testing
