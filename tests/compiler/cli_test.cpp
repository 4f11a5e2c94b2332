#include <sys/wait.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "compiler/evaluation/top1_accuracy.h"
#include "importers/data/formats/tensor_files.h"
#include "q8c/runtime/isa.h"
#include "tests/support/command_folder.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

/// A folder to run the command in, with the matmul example as model.json and inputs for it.
struct Workspace : CommandFolder {
  Workspace() {
    folder.write("model.json", readFile(sourcePath("examples/matmul_add.json")));
    writeInputs("data.npz", 200);
  }

  void writeInputs(const std::string& name, int64_t rows) const {
    must(writeNpz(folder.path(name), {{"x", randomTensor(DType::Float32, {rows, 4}, 1)},
                                      {"residual", randomTensor(DType::Float32, {rows, 3}, 2)}}));
  }

  [[nodiscard]] Tensor output(const std::string& name) const {
    const std::vector<NamedTensor> arrays = must(readTensors(folder.path(name)));
    CHECK(arrays.at(0).name == "output_0");
    return arrays.at(0).tensor;
  }
};

}  // namespace

TEST_CASE_METHOD(Workspace, "compile, run, explain and bench work together") {
  REQUIRE(q8c("compile model.json --calib data.npz -o model.q8p --report report.json") == 0);
  checkContains(out, "100% of 24 MACs in int8");
  checkContains(out, "output_0: SQNR");
  CHECK(err.empty());

  REQUIRE(q8c("run model.json --input data.npz -o float.npz") == 0);
  REQUIRE(q8c("run model.q8p --input data.npz -o int8.npz --batch 7 --isa scalar") == 0);
  checkClose(output("int8.npz"), output("float.npz"), 0.05);

  REQUIRE(q8c("explain model.q8p") == 0);
  checkContains(out, "float32[rows, 4]");
  checkContains(out, "1 to 1024");
  for (const std::string path : {"model.q8p", "model.json --calib data.npz"}) {
    REQUIRE(q8c("explain --json " + path) == 0);
    CHECK(out == readFile(folder.path("report.json")));
  }

  checkError("explain model.q8p --backend onnx", 1, "is compiled already; drop --backend");

  REQUIRE(q8c("bench model.q8p --json --profile --no-winograd --seconds 0") == 0);
  checkContains(out, "\"first_result_ms\"");
  for (const char* key : {"\"median_ms\"", "\"min_ms\"", "\"macs\": 24}", "\"q8.dynamic_matmul\""})
    checkContains(out, key);
  for (const char* key : {R"({"kind": "q8.dynamic_matmul")", R"("macs": 24, "share_of_peak")"})
    checkContains(out, key);
}

TEST_CASE_METHOD(Workspace, "explain gives each reason its remedy, and --require-int8 enforces") {
  folder.write("g.json", R"({"inputs": [{"name": "x", "shape": [1, 4]}],
      "constants": [{"name": "w", "data": [[1, 2, 3, 4.0]]}],
      "nodes": [{"name": "fc", "op": "aten.linear", "args": ["x", "w"]},
                {"name": "probs", "op": "aten.softmax", "args": ["fc", 0]}], "outputs": ["probs"]})");
  const std::string compile = "compile g.json --calib data.npz -o g.q8p --require-int8 ";
  checkError(compile + "linear,softmax", 1, "probs (aten.softmax.int): the cpu back end has no");
  checkError(compile + "all", 1, "1 node would stay in float");
  checkError(compile + "conv2d", 1, "the model has only aten.linear.default");
  CHECK_FALSE(std::filesystem::exists(folder.path("g.q8p")));
  REQUIRE(q8c(compile + "aten.linear.default") == 0);
  REQUIRE(q8c("explain g.q8p") == 0);
  for (const char* part :
       {"not delegated", "Total", "1 node with 0% of the MACs: probs", "Remedy"}) {
    checkContains(out, part);
  }
}

TEST_CASE_METHOD(Workspace, "--outputs cuts a model and --shape fixes its sizes") {
  REQUIRE(q8c("compile model.json --calib data.npz -o m.q8p --outputs product --shape x=5x4") == 0);
  REQUIRE(q8c("explain m.q8p") == 0);
  checkContains(out, "product  float32[5, 3]");
  checkError("explain model.json --shape x=2000x4", 1, "1 to 1024");
  checkError("explain model.json --shape x=five", 2, "not of the form");
  checkError("explain m.q8p --outputs sum", 1, "is compiled already");
}

TEST_CASE_METHOD(Workspace, "without --calib, compile quantizes dynamically and says so") {
  REQUIRE(q8c("compile model.json -o m.q8p") == 0);
  checkContains(err, "dynamically");
  checkContains(out, "100% of 24 MACs in int8");
}

TEST_CASE_METHOD(Workspace, "saved statistics give the program that calibration gave") {
  REQUIRE(q8c("compile model.json --calib data.npz --save-statistics s.npz -o a.q8p") == 0);
  REQUIRE(q8c("compile model.json --statistics s.npz -o b.q8p") == 0);
  CHECK((readFile(folder.path("a.q8p")) == readFile(folder.path("b.q8p"))));
  checkError("compile model.json --calib data.npz --save-statistics data.npz -o b.q8p", 1,
             "overwrite");
  checkError("compile model.json --statistics data.npz -o b.q8p", 1, "holds no statistics");
  checkError("compile model.json --statistics s.npz --keep-float prodcut -o b.q8p", 1,
             "did you mean 'product'");
}

TEST_CASE_METHOD(Workspace,
                 "a program with int8 inputs and outputs says so, and can be evaluated") {
  REQUIRE(q8c("compile model.json --calib data.npz --int8-inputs --int8-outputs -o m.q8p") == 0);
  checkContains(out, "output_0: SQNR 4");
  REQUIRE(q8c("explain m.q8p") == 0);
  for (const char* part : {"int8[rows, 4]", "int8[rows, 3]", "scale"}) checkContains(out, part);
  CHECK(out.find("float32[") == std::string::npos);
  REQUIRE(q8c("bench m.q8p --profile --seconds 0") == 0);
  CHECK(out.find("quantize") == std::string::npos);
  CHECK(q8c("eval m.q8p --reference model.json --input data.npz") == 0);
  checkError("compile model.json --int8-inputs -o m.q8p", 1, "pass --calib");
}

TEST_CASE_METHOD(Workspace, "an accuracy target writes a recipe that gives the same program") {
  REQUIRE(q8c("compile model.json --calib data.npz --min-sqnr 48 -o a.q8p") == 0);
  checkContains(out, "dB; the recipe is a.recipe.json");
  checkContains(readFile(folder.path("a.recipe.json")), R"("reason": "it caused)");
  REQUIRE(q8c("compile model.json --calib data.npz --recipe a.recipe.json -o b.q8p") == 0);
  CHECK((readFile(folder.path("a.q8p")) == readFile(folder.path("b.q8p"))));

  checkError("compile model.json --calib data.npz --max-drop 0 -o c.q8p", 1, "needs labels");
  REQUIRE(q8c("run model.json --input data.npz -o float.npz") == 0);
  must(writeNpz(folder.path("labels.npz"),
                {{"y", Tensor::fromValues({200}, predictedClasses(output("float.npz")))}}));
  REQUIRE(q8c("compile model.json --calib data.npz --max-drop 0 --labels labels.npz -o c.q8p") ==
          0);
  checkContains(out, "top-1 100.00% against 100.00% in float");
  checkError("compile model.json --calib data.npz --min-sqnr 90 --int8-outputs -o c.q8p", 1,
             "even with every layer in float");
}

TEST_CASE_METHOD(Workspace, "a folder of calls gives a folder of outputs") {
  std::filesystem::create_directory(folder.path("calls"));
  writeInputs("calls/a.npz", 5);
  writeInputs("calls/b.npz", 1);
  REQUIRE(q8c("run model.json --input calls -o results") == 0);
  CHECK(output("results/a.npz").dims == Dims{5, 3});
  CHECK(output("results/b.npz").dims == Dims{1, 3});
  checkError("run model.json --input calls -o calls/", 1, "would overwrite");
  checkError("compile model.json --calib calls -o m.q8p --report calls/a.npz", 1, "overwrite");
}

TEST_CASE_METHOD(Workspace, "no output replaces a weights file or is named as another format") {
  must(writeNpz(folder.path("w.npz"), {{"w", randomTensor(DType::Float32, {4}, 1)}}));
  folder.write("g.json", R"({"inputs": [{"name": "x", "shape": [1, 4]}], "weights": "w.npz",
      "nodes": [{"name": "y", "op": "aten.mul", "args": ["x", "w"]}], "outputs": ["y"]})");
  checkError("run g.json --input data.npz -o w.npz", 1, "would overwrite");
  checkError("run g.json --input data.npz -o y.npy", 1, "only as .npz");
  checkError("opt g.json -o g.q8p", 1, "only as .json");
}

TEST_CASE_METHOD(Workspace, "opt's stages, saved one by one, give the same program as compile") {
  const std::string example = sourcePath("examples/fashion_mnist");
  const std::string calib = fmt::format(" --calib '{}/calibration.npz' --max-samples 8", example);
  const std::string input = fmt::format(" --input '{}/test_images.npz' --max-samples 3", example);
  REQUIRE(q8c(fmt::format("opt '{}/model.pt2' -o imported.json", example)) == 0);
  REQUIRE(q8c("opt imported.json --passes float,quantize -o qdq.json" + calib) == 0);
  REQUIRE(q8c("compile qdq.json -o staged.q8p") == 0);
  REQUIRE(q8c(fmt::format("compile '{}/model.pt2' -o direct.q8p", example) + calib) == 0);
  REQUIRE(q8c("run staged.q8p -o staged.npz" + input) == 0);
  REQUIRE(q8c("run direct.q8p -o direct.npz" + input) == 0);
  checkClose(output("staged.npz"), output("direct.npz"), 0);

  REQUIRE(q8c("opt --passes fuse-q8 qdq.json") == 0);
  checkContains(out, "q8.conv(");
}

TEST_CASE_METHOD(Workspace, "bad input exits with 1 and bad usage with 2") {
  checkError("compile missing.pt2 --calib data.npz -o m.q8p", 1, "missing.pt2");
  checkError("compile model.json --mode static -o m.q8p", 1, "pass --calib");
  checkError("compile model.json --calib data.npz -o model.json", 1, "would overwrite");
  checkError("compile model.json --calib data.npz -o nowhere/m.q8p", 1, "folder does not exist");
  must(writeNpz(folder.path("nan.npz"), {{"x", Tensor::filled(DType::Float32, {1, 4}, NAN)},
                                         {"residual", Tensor::filled(DType::Float32, {1, 3}, 0)}}));
  checkError("compile model.json --calib nan.npz -o m.q8p", 1, "NaN");
  CHECK_FALSE(std::filesystem::exists(folder.path("m.q8p")));
  REQUIRE(q8c("compile model.json --calib data.npz -o m.q8p") == 0);
  checkError("run m.q8p --input nan.npz -o out.npz", 1, "holds a NaN");
  checkError("compile m.q8p -o again.q8p", 1, "is a compiled program");
  folder.write("junk.q8p", "junk");
  checkError("run junk.q8p --input data.npz -o out.npz", 1, "junk.q8p: is not a .q8p program");

  checkError("", 2, "compile");
  checkError("compile model.json", 2, "--output");
  checkError("run model.json --input data.npz -o out.npz --threads 0", 2, "--threads");
  checkError("opt model.json --passes fold", 2, "fold-constants");
}

TEST_CASE_METHOD(Workspace,
                 "a Vulkan program runs on the CPU too, with a notice if that is unasked") {
  // Mesa leaks as it is unloaded, when no suppression can name it any more.
  environment = "LSAN_OPTIONS=detect_leaks=0";
  REQUIRE(q8c("compile model.json --calib data.npz --backend vulkan -o model.q8p") == 0);
  REQUIRE(q8c("explain model.q8p --json") == 0);
  checkContains(out, R"("precision": "int8", "backend": "vulkan")");
  REQUIRE(q8c("run model.q8p --input data.npz -o any.npz") == 0);
  REQUIRE(q8c("run model.q8p --input data.npz -o cpu.npz --device cpu") == 0);
  CHECK(err.empty());
  checkClose(output("any.npz"), output("cpu.npz"), 0);

  environment = "VK_ICD_FILENAMES=none.json VK_DRIVER_FILES=none.json";
  checkError("run model.q8p --input data.npz -o none.npz", 0,
             "the program runs on the CPU, because");
  checkClose(output("none.npz"), output("cpu.npz"), 0);
  checkError("run model.q8p --input data.npz -o none.npz --device 0", 1, "Vulkan");
}

TEST_CASE_METHOD(Workspace, "tune fills a cache that later runs use, with the same results") {
  REQUIRE(q8c("compile model.json --calib data.npz -o model.q8p") == 0);
  REQUIRE(q8c("run model.q8p --input data.npz -o plain.npz") == 0);
  REQUIRE(q8c("tune model.q8p --threads 2") == 0);
  checkContains(out, "matmul [2, 4] by");
  checkContains(readFile(folder.path("cache/q8c/tuning.txt")),
                "2 threads\tq8.dynamic_matmul [2, 4] by");
  const auto checkRun = [&](const std::string& flags, std::string_view warning) {
    REQUIRE(q8c("run model.q8p --input data.npz -o tuned.npz " + flags) == 0);
    checkClose(output("tuned.npz"), output("plain.npz"), 0);
    CHECK(err.empty() == warning.empty());
    checkContains(err, warning);
  };
  checkRun("--threads 2", "");
  checkRun("--threads 1", "");
  checkRun("--threads 1 --tuning-cache cache/q8c/tuning.txt", "has nothing for");

  folder.write("cache/q8c/tuning.txt", readFile(folder.path("cache/q8c/tuning.txt")).substr(0, 40));
  checkRun("--threads 2", "tuning.txt: is damaged; running untuned");
  checkRun("--tuning-cache ''", "");
  REQUIRE(q8c("tune model.q8p --threads 2") == 0);
  checkRun("--threads 2", "");

  checkError("tune model.json", 1, "q8c compile");
  checkError("tune model.q8p --tuning-cache model.q8p", 1, "is not a tuning cache");
  checkRun("", "");
}

TEST_CASE_METHOD(Workspace, "a profile counts only the rows that a slice keeps") {
  folder.write("row.json",
               R"({"inputs": [{"name": "x", "shape": [8, 4]}, {"name": "w", "shape": [4, 5]}],
    "nodes": [{"name": "y", "op": "aten.mm", "args": ["x", "w"]},
              {"name": "z", "op": "aten.select.int", "args": ["y", 0, 0]}], "outputs": ["z"]})");
  REQUIRE(q8c("bench row.json --profile --json --seconds 0") == 0);
  checkContains(out, "\"macs\": 20}");
}

TEST_CASE_METHOD(Workspace, "an output is written through a link") {
  std::filesystem::create_symlink(folder.write("real.q8p", "old"), folder.path("link.q8p"));
  REQUIRE(q8c("compile model.json -o link.q8p") == 0);
  CHECK(q8c("explain real.q8p") == 0);
}

TEST_CASE_METHOD(Workspace, "--isa refuses what the CPU lacks, and --version names the default") {
  const std::string foreign = isAvailable(Isa::Neon) ? "amx" : "i8mm";
  checkError("bench model.json --isa " + foreign, 1,
             "cannot run " + foreign + " kernels; it runs scalar");
  REQUIRE(q8c("--version") == 0);
  checkContains(out, nameOf(bestIsa()));
}

TEST_CASE_METHOD(Workspace, "a mistyped command or flag gets a suggestion, and help has examples") {
  checkError("compil model.json", 2, "there is no command 'compil'; did you mean 'compile'?");
  checkError("compile model.json --calb data.npz -o m.q8p", 2, "did you mean '--calib'?");
  checkError("compile model.json --ouput=m.q8p", 2, "no flag --ouput; did you mean '--output'");
  checkError("opt", 2, "graph is required");
  for (const std::string command : {"compile", "run", "eval", "bench", "tune", "explain", "opt"}) {
    REQUIRE(q8c(command + " --help") == 0);
    checkContains(out, "Example");
    checkContains(out, "q8c " + command + " ");
    const std::string help = out;
    REQUIRE(q8c("help " + command) == 0);
    CHECK(out == help);
  }
  for (const char* words : {"help", "help help", "help --help"}) {
    REQUIRE(q8c(words) == 0);
    checkContains(out, "Quantize a model");
    checkContains(out, "q8c help compile");
  }
  checkError("help compil", 2, "there is no command 'compil'; did you mean 'compile'?");
  checkError("hlep", 2, "did you mean 'help'?");
}
