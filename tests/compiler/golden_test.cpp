// tests/golden/STAGE/CASE.json is a graph, and CASE.txt is its dump before and after that stage.

#include <cstdlib>
#include <filesystem>
#include <set>

#include "compiler/cpu_evaluator.h"
#include "ir/json_writer.h"
#include "passes/passes.h"
#include "q8c/importers/import.h"
#include "q8c/ir/text_form.h"
#include "support/files.h"
#include "support/text.h"
#include "tests/compiler/graphs.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;
namespace fs = std::filesystem;

namespace {

void runStage(Graph& graph, const std::string& stage) {
  if (stage == "quantize") {
    quantizeOnSeeds(graph);
  } else if (stage == "split-refused") {
    // The CPU refuses nothing.
    must(runPasses(graph, stage, {*must(makeBackend({"onnx"})), CpuEvaluator()}));
  } else {
    runPassesOn(graph, {stage});
  }
}

/// Brings a graph to the point in the pipeline at which the stage runs.
void prepareFor(Graph& graph, const std::string& stage) {
  if (stage == "layout" || stage == "fuse-caches") runPassesOn(graph, {"fold-constants"});
  if (stage == "fold-batch-norm") runPassesOn(graph, {"layout", "fold-constants"});
  if (stage == "quantize" || stage == "fuse-q8") runPassesOn(graph, floatPipeline());
  if (stage == "fuse-q8" && !isQuantized(graph)) quantizeOnSeeds(graph);
}

void checkRoundTrip(const Graph& graph, const Call& inputs, const Call& outputs) {
  const std::string json = toJson(graph).text;
  const Graph reread = parseGraph(json);
  CHECK(toJson(reread).text == json);
  const Call again = evaluate(reread, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) checkClose(again[i], outputs[i], 0);
}

void checkCase(const std::string& stage, fs::path path) {
  INFO(path.string());
  Graph graph = must(importModel(path.string()));
  prepareFor(graph, stage);
  const Call inputs = inputsFor(graph, 0);
  const Call before = evaluate(graph, inputs);
  std::string dump = "# Before\n" + toText(graph);

  runStage(graph, stage);
  dump += "\n# After\n" + toText(graph);
  const Call after = evaluate(graph, inputs);
  // Fusing may flip a rounding here and there; quantizing rounds everything.
  const double leastSqnrDb = stage == "quantize" ? 25 : stage == "fuse-q8" ? 45 : 110;
  for (size_t i = 0; i < before.size(); ++i) CHECK(sqnrDb(before[i], after[i]) > leastSqnrDb);
  checkRoundTrip(graph, inputs, after);

  path.replace_extension(".txt");
  if (std::getenv("Q8C_UPDATE_GOLDEN")) must(writeFile(path.string(), dump));
  INFO("if the change is meant, run `make update-golden`");
  CHECK(dump == readFile(path.string()));
}

}  // namespace

TEST_CASE("each stage gives its golden graphs and keeps their meaning", "[golden]") {
  std::set<std::string> untested{"quantize"};
  for (const Pass& pass : allPasses()) untested.emplace(pass.name);
  for (const auto& entry : fs::recursive_directory_iterator(sourcePath("tests/golden"))) {
    if (entry.path().extension() != ".json") continue;
    const std::string stage = entry.path().parent_path().filename().string();
    checkCase(stage, entry.path());
    untested.erase(stage);
  }
  INFO(joinWithCommas({untested.begin(), untested.end()}));
  CHECK(untested.empty());
}
