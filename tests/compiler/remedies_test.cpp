// Remedies are taken from the messages and followed as they stand.

#include <filesystem>

#include "importers/data/formats/tensor_files.h"
#include "q8c/compiler/compile.h"
#include "support/messages/option_names.h"
#include "tests/support/command_folder.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

struct RemedyFolder : CommandFolder {
  RemedyFolder() {
    folder.write("model.json", R"({"symbols": {"n": {"example": 2}, "m": {"example": 3}},
        "inputs": [{"name": "x", "shape": ["n", 4]}, {"name": "y", "shape": ["m", 4]}],
        "constants": [{"name": "w", "data": [[1, 2, 3, 4.0], [4, -3, 2, 1]]}],
        "nodes": [{"name": "a", "op": "aten.linear", "args": ["x", "w"]},
                  {"name": "b", "op": "aten.linear", "args": ["y", "w"]}],
        "outputs": ["a", "b"]})");
    folder.write("net.json", R"({"symbols": {"n": {"max": 64}},
        "inputs": [{"name": "x", "shape": ["n", 3, 6, 10]}],
        "constants": [{"name": "w", "shape": [1, 3, 1, 1], "data": [1, 2, -1.5]}],
        "nodes": [{"name": "conv", "op": "aten.conv2d", "args": ["x", "w"]},
                  {"name": "pool", "op": "aten.avg_pool2d", "args": ["conv", 2]}],
        "outputs": ["pool"]})");
    must(writeNpz(folder.path("x.npz"), {{"x", randomTensor(kFloat, {64, 3, 6, 10}, 1)}}));
    must(writeNpz(folder.path("xy.npz"), {{"x", randomTensor(kFloat, {2, 4}, 1)},
                                          {"y", randomTensor(kFloat, {3, 4}, 2)}}));
  }

  /// The rest of the line, or of the clause.
  static std::string after(const std::string& text, std::string_view lead, char end = '\n') {
    INFO(text);
    const size_t start = text.find(lead);
    REQUIRE(start != std::string::npos);
    const std::string rest = text.substr(start + lead.size());
    return " " + rest.substr(0, rest.find(end));
  }
};

}  // namespace

TEST_CASE_METHOD(RemedyFolder, "another back end comes with a name for its file") {
  folder.write("state.json", R"({"inputs": [{"name": "x", "shape": [2]}],
      "constants": [{"name": "sum", "data": [0, 0.0], "update": "next"}],
      "nodes": [{"name": "next", "op": "aten.add", "args": ["x", "sum"]}], "outputs": ["next"]})");
  REQUIRE(q8c("compile state.json --backend qnn -o m.onnx") == 1);
  REQUIRE(q8c("compile state.json" + after(err, ", or use ")) == 0);
  CHECK(std::filesystem::exists(folder.path("m.q8p")));

  REQUIRE(q8c("explain state.json --backend qnn") == 1);
  CHECK(q8c("explain state.json" + after(err, ", or use ")) == 0);

  const std::string bounded = "compile net.json --max-shape x=4x3x6x10";
  REQUIRE(q8c(bounded + " -o n.q8p") == 1);
  REQUIRE(q8c(bounded + after(err, ", or use ")) == 0);
  CHECK(std::filesystem::exists(folder.path("n.pte")));
}

TEST_CASE_METHOD(RemedyFolder, "the suggested shapes fix every input at once") {
  const std::string command = GENERATE("compile model.json --backend qnn --calib xy.npz -o m.onnx",
                                       "eval model.json --backend qnn --input xy.npz");
  // Neither example's batch divides this many samples.
  must(writeNpz(folder.path("xy.npz"),
                {{"x", randomTensor(kFloat, {7, 4}, 1)}, {"y", randomTensor(kFloat, {7, 4}, 2)}}));
  REQUIRE(q8c(command) == 1);
  CHECK(q8c(command + after(err, "for example, ")) == 0);
}

TEST_CASE_METHOD(RemedyFolder, "the suggested size of images is the model's") {
  const std::string command =
      "run net.json -o results --input " + sourcePath("tests/data/images/colour.jpg");
  REQUIRE(q8c(command) == 1);
  CHECK(q8c(command + after(err, "choose the size as in ")) == 0);
}

TEST_CASE_METHOD(RemedyFolder, "the remedy for clipping is a flag") {
  Tensor loud = randomTensor(kFloat, {2, 3, 6, 10}, 2);
  for (float& x : loud.mutableValues<float>()) x *= 255;
  must(writeNpz(folder.path("loud.npz"), {{"x", loud}}));
  REQUIRE(q8c("compile net.json --calib x.npz -o m.q8p") == 0);
  const std::string command = GENERATE("run m.q8p -o out.npz", "eval m.q8p --reference net.json",
                                       "bench m.q8p --seconds 0");
  REQUIRE(q8c(command + " --input loud.npz") == 1);
  CHECK(q8c(command + " --input loud.npz" + after(err, ", or pass ")) == 0);
}

TEST_CASE_METHOD(RemedyFolder, "a program's stored remedies come in the reader's terms") {
  REQUIRE(q8c("compile net.json -o m.q8p") == 0);
  REQUIRE(q8c("explain m.q8p") == 0);
  const std::string calibration = after(out, "Remedy: compile with ");
  const std::string strict = "compile net.json -o m.q8p --require-int8 all";
  checkError(strict, 1, "compile with --calib");
  CHECK(q8c(strict + calibration + " x.npz") == 0);

  REQUIRE(q8c("compile net.json --calib x.npz --mode dynamic -o m.q8p") == 0);
  checkContains(must(explanationOf(must(Program::load(folder.path("m.q8p"))))),
                "compile with `mode = Mode::Auto`");
  REQUIRE(q8c("explain m.q8p") == 0);
  CHECK(q8c(strict + " --calib x.npz" + after(out, "Remedy: compile with ", ',')) == 0);
}

TEST_CASE_METHOD(RemedyFolder, "a flag that the command lacks is said to be another's") {
  REQUIRE(q8c("eval model.json --backend xnnpack --input xy.npz") == 0);
  checkContains(err, "pass --max-shape (a flag of `q8c compile`)");
  REQUIRE(q8c("compile model.json -o m.pte") == 0);
  checkContains(err, "pass --max-shape\n");
}

TEST_CASE_METHOD(RemedyFolder, "a method can be chosen wherever one is asked for") {
  folder.write("methods.pt2", readFile(sourcePath("tests/compatibility/v2/methods.pt2")));
  must(writeNpz(folder.path("rows.npz"), {{"x", randomTensor(kFloat, {8, 8}, 1)}}));
  const std::string command = "eval methods.pt2 --backend onnx --input rows.npz";
  checkError(command, 1, "choose one of recall, store with --method");
  CHECK(q8c(command + " --method recall") == 0);

  REQUIRE(q8c("compile methods.pt2 -o m.q8p --calib rows.npz") == 1);
  CHECK(q8c("compile methods.pt2 -o m.q8p" + after(err, "as in ", ':')) == 0);
}

TEST_CASE_METHOD(RemedyFolder, "explain takes the samples that it asks for") {
  REQUIRE(q8c("compile net.json --calib x.npz --save-statistics s.npz -o m.q8p") == 0);
  const std::string command = "explain net.json --statistics s.npz";
  REQUIRE(q8c(command) == 0);
  REQUIRE(q8c(command + after(err, "real ones in ") + " x.npz") == 0);
  CHECK(err.empty());
}

TEST_CASE("C++ is told of its own members") {
  CHECK(withOptions("drop `keep_float`, see `q8c eval`, or use `backend=cpu` for {}", "`mode`") ==
        R"(drop `keepFloat`, see `q8c eval`, or use `backend = "cpu"` for `mode`)");
  CHECK(withOptions("`crop=6x10` {}", 1) == "`images.crop = {6, 10}` 1");
  CHECK(spellOption("max_shape", "x=2x4\ny=3") == R"(`maxShape = {{"x", {2, 4}}, {"y", {3}}}`)");
  CHECK(withSpelledRemedy("my `keep_float`; mine; drop `keep_float`") ==
        "my `keep_float`; mine; drop `keepFloat`");
}
