// vN/ holds what a user may have stored with version N of each format, and what it computed then.
// Never change those files: a new version gets a folder of its own.

#include <filesystem>

#include "importers/data/formats/tensor_files.h"
#include "q8c/runtime/session.h"
#include "tests/support/command_folder.h"

namespace q8c::testing {
namespace {

struct Stored : CommandFolder {
  explicit Stored(const std::string& version = "v1") {
    std::filesystem::copy(sourcePath("tests/compatibility/" + version), folder.path(""));
  }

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

struct StoredV2 : Stored {
  StoredV2() : Stored("v2") {}

  /// `store` gives y for x, and adds it to a state. `recall` gives y plus that state.
  void checkMethods(std::string_view file) {
    const std::vector<NamedTensor> call = must(readTensors(folder.path("methods.calls.npz")));
    const Tensor& x = call.at(0).tensor;
    const auto times = [&](float factor) {
      Tensor y = Tensor::copyOf(call.at(1).tensor);
      for (float& element : y.mutableValues<float>()) element *= factor;
      return y;
    };
    Session session(must(Program::load(folder.path(file))));
    Session store = must(session.method("store"));
    Session recall = must(session.method("recall"));
    checkClose(must(recall.run({x}))[0], times(1), 0.02);
    checkClose(must(store.run({x}))[0], times(1), 0.02);
    checkClose(must(recall.run({x}))[0], times(2), 0.04);
  }
};

TEST_CASE_METHOD(StoredV2, "every op and attribute of version 2 keeps its meaning") {
  const std::string file = GENERATE("every_op.json", "every_op.q8p");
  checkRun(file, "every_op", "every_op.outputs.npz", 1e-4);

  std::vector<NamedTensor> inputs = must(readTensors(folder.path("every_op.inputs.npz")));
  inputs.at(0).tensor = Tensor::filled(kFloat, inputs.at(0).tensor.dims, -1);
  must(writeNpz(folder.path("negative.npz"), inputs));
  checkError("run " + file + " --input negative.npz -o out.npz", 1, "x has a positive element");
}

TEST_CASE_METHOD(StoredV2, "a program of version 2 says which input it writes to") {
  const Program program = must(Program::load(folder.path("every_op.q8p")));
  const Signature& signature = program.signature();
  REQUIRE(signature.writtenInputs.size() == 1);
  const auto& [input, output] = *signature.writtenInputs.begin();
  CHECK(signature.inputs.at(input).name == "log");
  CHECK(signature.outputs.at(output).name == "next_log");
}

TEST_CASE_METHOD(StoredV2, "a model and a program of version 2 give their results") {
  checkRun("network.json", "network", "network.float.npz", 1e-4);
  checkRun("network.q8p", "network", "network.int8.npz", 1e-4);
  REQUIRE(q8c("explain network.q8p") == 0);
  checkContains(out, "16-bit activations, as its sums cancel");
  REQUIRE(q8c("eval network.q8p --reference network.json --input network.inputs.npz") == 0);
  CHECK(err.empty());
}

TEST_CASE_METHOD(StoredV2, "a recipe and statistics of version 2 compile their model") {
  REQUIRE(q8c("compile network.json --recipe recipe.json --statistics statistics.npz -o new.q8p "
              "--require-int8 linear") == 0);
  checkRun("new.q8p", "network", "network.float.npz", 0.05);
  REQUIRE(q8c("explain new.q8p --json") == 0);
  checkContains(out, R"("weight_bits": 4)");
  checkContains(out, "16-bit activations, as its sums cancel");
  checkContains(out, "a scale for each channel, as its channels differ");
}

TEST_CASE_METHOD(StoredV2, "the methods of version 2 share a state that starts at zero") {
  checkMethods("methods.q8p");
  REQUIRE(q8c("compile methods.pt2 --statistics methods.statistics.npz -o new.q8p") == 0);
  checkMethods("new.q8p");
}

}  // namespace
}  // namespace q8c::testing
