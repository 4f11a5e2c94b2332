// The command neither gives a wrong result nor loses a file.

#include <cmath>
#include <filesystem>

#include "importers/data/formats/tensor_files.h"
#include "tests/support/command_folder.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

struct SafeWorkspace : CommandFolder {
  SafeWorkspace() {
    writeModel("model.json", "0.5", "fc");
    writeRows("data.npz", 100, 1);
  }

  void writeModel(const std::string& name, std::string_view weight, std::string_view output) {
    folder.write(name, fmt::format(R"({{"inputs": [{{"name": "x", "shape": [1, 4]}}],
        "constants": [{{"name": "w", "data": [[9, 9, 9, 9.5], [1, -2, {}, 4]]}}],
        "nodes": [{{"name": "fc", "op": "aten.linear", "args": ["x", "w"]}},
                  {{"name": "best", "op": "aten.argmax", "args": ["fc", 1]}}],
        "outputs": ["{}"]}})",
                                   weight, output));
  }

  void writeRows(const std::string& name, int64_t rows, float peak) const {
    std::filesystem::create_directories(std::filesystem::path(folder.path(name)).parent_path());
    Tensor x = randomTensor(DType::Float32, {rows, 4}, 1);
    for (float& value : x.mutableValues<float>()) value *= peak;
    must(writeNpz(folder.path(name), {{"x", x}}));
  }

  [[nodiscard]] bool has(const std::string& name) const {
    return std::filesystem::exists(folder.path(name));
  }
};

}  // namespace

TEST_CASE_METHOD(SafeWorkspace, "commands refuse an input far outside its range") {
  REQUIRE(q8c("compile model.json --calib data.npz --mode static -o m.q8p") == 0);
  writeRows("raw.npz", 3, 255);
  for (const std::string command :
       {"run m.q8p -o out.npz", "eval m.q8p --reference model.json", "bench m.q8p --seconds 0"}) {
    checkError(command + " --input raw.npz", 1, "but was calibrated on -0.9");
    CHECK(q8c(command + " --input raw.npz --allow-clipping") == 0);
  }
  writeRows("small.npz", 100, 0.001F);
  REQUIRE(q8c("compile model.json --calib small.npz --mode static -o m.q8p") == 0);
  CHECK(q8c("bench m.q8p --seconds 0") == 0);
}

TEST_CASE_METHOD(SafeWorkspace, "what the model slices away cannot fail a call") {
  folder.write("model.json", R"({"inputs": [{"name": "x", "shape": [1, 4]}],
      "constants": [{"name": "w", "data": [[1, 2, 3.0], [3, 1, -2]]}],
      "nodes": [{"name": "part", "op": "aten.slice", "args": ["x", 1, 1, 4]},
                {"name": "fc", "op": "aten.linear", "args": ["part", "w"]}], "outputs": ["fc"]})");
  REQUIRE(q8c("compile model.json --calib data.npz --mode static -o m.q8p --require-int8 all") ==
          0);
  for (const float unread : {500.0F, NAN}) {
    must(writeNpz(folder.path("x.npz"),
                  {{"x", Tensor::fromValues<float>({1, 4}, {unread, 0, 0.5, 0})}}));
    REQUIRE(q8c("run m.q8p --input x.npz -o y.npz") == 0);
    checkClose(must(readTensors(folder.path("y.npz")))[0].tensor,
               Tensor::fromValues<float>({1, 2}, {1, 0.5}), 0.05);
  }
}

TEST_CASE_METHOD(SafeWorkspace, "eval tells embedding tables apart by more than their first rows") {
  Tensor table = randomTensor(DType::Float32, {50, 8}, 1);
  for (const std::string name : {"a", "b"}) {
    must(writeNpz(folder.path(name + ".npz"), {{"table", table}}));
    folder.write(name + ".json", fmt::format(R"({{"weights": "{}.npz",
        "inputs": [{{"name": "ids", "dtype": "int64", "shape": [1, 6]}}],
        "nodes": [{{"name": "y", "op": "aten.embedding", "args": ["table", "ids"]}}],
        "outputs": ["y"]}})",
                                             name));
    for (float& x : table.mutableValues<float>().subspan(16)) x = -x;
  }
  must(writeNpz(folder.path("ids.npz"), {{"ids", Tensor::filled(DType::Int64, {1, 6}, 7)}}));
  REQUIRE(q8c("compile a.json -o m.q8p") == 0);
  CHECK(q8c("eval m.q8p --reference a.json --input ids.npz") == 0);
  checkError("eval m.q8p --reference b.json --input ids.npz", 1, "gives other answers");
}

TEST_CASE_METHOD(SafeWorkspace, "eval refuses another model as its reference") {
  const std::string output = GENERATE("fc", "best");
  writeModel("model.json", "0.5", output);
  writeModel("same.json", "0.5000001", output);
  writeModel("tuned.json", "0.9", output);
  REQUIRE(q8c("compile model.json --calib data.npz -o m.q8p") == 0);
  CHECK(q8c("eval m.q8p --input data.npz --reference same.json") == 0);
  CHECK(err.empty());
  checkError("eval m.q8p --input data.npz --reference tuned.json", 1,
             "tuned.json: gives other answers than the model that m.q8p was compiled from");
}

TEST_CASE_METHOD(SafeWorkspace, "a search replaces only a recipe that it wrote") {
  const std::string search = "compile model.json --calib data.npz --min-sqnr 20 -o m.q8p";
  REQUIRE(q8c(search) == 0);
  REQUIRE(q8c(search) == 0);
  REQUIRE(q8c("compile model.json --calib data.npz --recipe m.recipe.json -o n.q8p") == 0);

  std::string edited = readFile(folder.path("m.recipe.json"));
  edited.replace(edited.find(R"("global": {)"), 11, R"("global": {"observer": "min_max")");
  for (const std::string& own : {edited, std::string("{}"), std::string("not JSON")}) {
    folder.write("m.recipe.json", own);
    checkError(search, 1, "m.recipe.json: the search would write its recipe here");
    CHECK(readFile(folder.path("m.recipe.json")) == own);
  }
}

TEST_CASE_METHOD(SafeWorkspace, "run never leaves an earlier run's results among its own") {
  for (const char* name : {"two/0.npz", "two/1.npz", "one/0.npz", "out/other.npz"})
    writeRows(name, 1, 1);
  REQUIRE(q8c("run model.json --input two -o out") == 0);
  REQUIRE(q8c("run model.json --input two -o out") == 0);
  checkError("run model.json --input one -o out", 1, "an earlier run that this one would not");
  CHECK(has("out/1.npz"));

  folder.write("two/1.npz", "damaged");
  CHECK(q8c("run model.json --input two -o out") == 1);
  CHECK(has("out/0.npz"));
  CHECK_FALSE(has("out/1.npz"));
  CHECK(has("out/other.npz"));
}

TEST_CASE_METHOD(SafeWorkspace, "an output that is named for another format is refused") {
  for (const std::string name : {"m.tflite", "m.GGUF", "m.pt", "m.mlpackage", "m.engine"}) {
    checkError("compile model.json -o " + name, 1, "is written only as .q8p");
    CHECK_FALSE(has(name));
  }
  checkError("run model.json --input data.npz -o out.csv", 1, "is written only as .npz");
  writeRows("folder/0.npz", 1, 1);
  checkError("run model.json --input folder -o out.csv", 1, "gives a folder of .npz files");
  checkError("compile model.json -o m.q8p --report report.pdf", 1, "is written only as .json");
  CHECK(q8c("compile model.json -o m.q8p.new --report report.htm") == 0);
}
