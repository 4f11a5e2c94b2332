#include <sys/wait.h>

#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "compiler/evaluation/output_error.h"
#include "compiler/evaluation/top1_accuracy.h"
#include "importers/data/calls/label_files.h"
#include "importers/data/formats/tensor_files.h"
#include "tests/support/command_folder.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

struct EvalWorkspace : CommandFolder {
  [[nodiscard]] Tensor array(const std::string& name) const {
    return must(readTensors(folder.path(name))).at(0).tensor;
  }

  /// model.json takes two 8x8 images and returns them, and their scores for three classes.
  void writeImageModel() {
    folder.write("model.json", R"({"inputs": [{"name": "x", "shape": [2, 3, 8, 8]}],
        "constants": [{"name": "w", "data": [[1, 0.1, 0], [0, 1, 0.1], [0.1, 0, 1]]}],
        "nodes": [{"name": "mean", "op": "aten.mean", "args": ["x", [2, 3]]},
                  {"name": "fc", "op": "aten.linear", "args": ["mean", "w"]}],
        "outputs": ["fc", "x"]})");
    for (const std::string name : {"a/tall.png", "b/colour.jpg", "c/wide.png"}) {
      std::filesystem::create_directories(folder.path("images/" + name.substr(0, 1)));
      folder.write("images/" + name, readFile(sourcePath("tests/data/images/" + name.substr(2))));
    }
  }
};

const char* const kImageFlags =
    " --resize 10 --crop 8 --mean 0.485,0.456,0.406 --std 0.229 0.224 0.225";

}  // namespace

TEST_CASE_METHOD(EvalWorkspace, "eval's figures are those of run's outputs") {
  std::filesystem::create_directory_symlink(sourcePath("examples/fashion_mnist"), folder.path("f"));
  REQUIRE(q8c("compile f/model.pt2 --calib f/calibration.npz --max-samples 16 -o m.q8p") == 0);
  const std::string input = " --input f/test_images.npz --max-samples 60 --batch 7";
  REQUIRE(q8c("run f/model.pt2 -o float.npz" + input) == 0);
  REQUIRE(q8c("run m.q8p -o int8.npz" + input) == 0);
  OutputError error;
  error.add(array("float.npz"), array("int8.npz"));
  const Tensor labels = must(readLabelArray(folder.path("f/test_labels.npy")));
  Top1Accuracy accuracy;
  accuracy.add(array("int8.npz"), labels.values<int64_t>().first(60));

  const std::string eval = "eval m.q8p --reference f/model.pt2 --labels f/test_labels.npy" + input;
  REQUIRE(q8c(eval + " --json") == 0);
  const nlohmann::json result = nlohmann::json::parse(out);
  CHECK(std::abs(result["outputs"][0]["sqnr_db"].get<double>() - error.sqnrDb()) < 1e-3);
  CHECK(std::abs(result["accuracy"]["program"].get<double>() - accuracy.share()) < 1e-6);
  CHECK(result["accuracy"]["reference"] > 0.7);
  CHECK(result["skipped"].empty());
  REQUIRE(result["layers"].size() > 2);
  double last = 1;
  double effects = 0;
  for (const nlohmann::json& layer : result["layers"]) {
    CHECK(layer["own_sqnr_db"] >= 20);
    CHECK(layer["effect"] <= last);
    effects += last = layer["effect"];
  }
  CHECK(std::abs(-10 * std::log10(effects) - error.sqnrDb()) < 6);

  CHECK(result["layer_calls"] == 9);
  for (const int calls : {0, 2}) {
    REQUIRE(q8c(fmt::format("{} --json --layer-calls {}", eval, calls)) == 0);
    const nlohmann::json shorter = nlohmann::json::parse(out);
    CHECK(shorter["layer_calls"] == calls);
    CHECK(shorter["layers"].empty() == (calls == 0));
    CHECK(shorter["outputs"] == result["outputs"]);
  }

  REQUIRE(q8c(eval) == 0);
  checkContains(out, "Top-1 accuracy, on 60 labels");
  checkContains(out, "--keep-float");
  checkContains(out, result["layers"][0]["module"].get<std::string>());

  writeImageModel();
  checkError("eval m.q8p --reference model.json" + input, 1, "give the model that was compiled");
  checkError("eval m.q8p" + input, 2, "--reference");
}

TEST_CASE_METHOD(EvalWorkspace, "compile, run and eval take a folder of images") {
  writeImageModel();
  const std::string flags = kImageFlags;
  REQUIRE(q8c("run model.json --input images -o results" + flags) == 0);
  checkClose(must(readTensors(folder.path("results/c/wide.npz"))).at(1).tensor,
             must(readTensors(sourcePath("tests/data/images/inputs.npz"))).at(0).tensor, 0);
  CHECK(array("results/b/colour.npz").dims == Dims{1, 3});
  CHECK(valuesOf(array("results/b/colour.npz")) != valuesOf(array("results/a/tall.npz")));

  REQUIRE(q8c("compile model.json --calib images -o m.q8p" + flags) == 0);
  REQUIRE(q8c("eval m.q8p --reference model.json --input images --json" + flags) == 0);
  CHECK(nlohmann::json::parse(out)["accuracy"]["labels"] == 3);

  const std::string run = "run model.json --input images -o results ";
  checkError(run, 1, "--resize 9 --crop 8");
  checkError(run + "--resize 0", 2, "--resize takes N or HxW");
  checkError(run + "--mean 1,2", 2, "--mean takes one");
  checkError(run + "--std 0", 2, "--std must be positive");
  folder.write("images/b/broken.jpg", "\xFF\xD8\xFF");
  checkError(run + flags, 1, "images/b/broken.jpg: cannot read this JPEG");
}

TEST_CASE_METHOD(EvalWorkspace, "a program remembers how its images were preprocessed") {
  writeImageModel();
  const std::string flags = kImageFlags;
  REQUIRE(q8c("compile model.json --calib images -o m.q8p" + flags) == 0);
  const std::string run = "run m.q8p --input images/c/wide.png -o ";
  REQUIRE(q8c(run + "given.npz" + flags) == 0);
  REQUIRE(q8c(run + "remembered.npz") == 0);
  checkClose(array("remembered.npz"), array("given.npz"), 0);
  REQUIRE(q8c(run + "overridden.npz --mean 0.3 --allow-clipping") == 0);
  CHECK(valuesOf(array("overridden.npz")) != valuesOf(array("given.npz")));
  CHECK(q8c("eval m.q8p --reference model.json --input images") == 0);
}
