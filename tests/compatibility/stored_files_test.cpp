// v1/ holds what a user may have stored with version 1 of each format, and what it computed then.
// Never change those files: a new version gets a folder of its own.

#include <filesystem>

#include "importers/data/formats/tensor_files.h"
#include "tests/support/command_folder.h"

namespace q8c::testing {
namespace {

struct Stored : CommandFolder {
  Stored() { std::filesystem::copy(sourcePath("tests/compatibility/v1"), folder.path("")); }

  void checkRun(std::string_view file, const std::string& stem, std::string_view expectedFile,
                double tolerance) {
    REQUIRE(q8c(fmt::format("run {} --input {}.inputs.npz -o out.npz", file, stem)) == 0);
    const std::vector<NamedTensor> actual = must(readTensors(folder.path("out.npz")));
    const std::vector<NamedTensor> expected = must(readTensors(folder.path(expectedFile)));
    REQUIRE(actual.size() == expected.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      CAPTURE(file, expected[i].name);
      CHECK(actual[i].name == expected[i].name);
      checkClose(actual[i].tensor, expected[i].tensor, tolerance);
    }
  }
};

TEST_CASE_METHOD(Stored, "every op and attribute of version 1 keeps its meaning") {
  checkRun(GENERATE("every_op.json", "every_op.q8p"), "every_op", "every_op.outputs.npz", 1e-4);
}

TEST_CASE_METHOD(Stored, "a model and a program of version 1 give their results") {
  checkRun("network.json", "network", "network.float.npz", 1e-4);
  checkRun("network.q8p", "network", "network.int8.npz", 1e-4);
  REQUIRE(q8c("explain network.q8p") == 0);
  checkContains(out, "aten.conv2d.default");
}

TEST_CASE_METHOD(Stored, "a recipe and statistics of version 1 compile their model") {
  REQUIRE(q8c("compile network.json --recipe recipe.json --statistics statistics.npz -o new.q8p "
              "--require-int8 conv2d") == 0);
  checkRun("new.q8p", "network", "network.float.npz", 0.05);
  REQUIRE(q8c("explain new.q8p") == 0);
  checkContains(out, "MACs: linear");
}

}  // namespace
}  // namespace q8c::testing
