#include "quantizer/recipe/recipe_json.h"
#include "support/text.h"
#include "tests/compiler/networks.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

CompiledMethod compileBy(std::string_view recipe, const Graph& graph = perceptron()) {
  return compileOn(graph.clone(), inputsFor(graph, 1), optionsOf(recipe));
}

std::string precisionsOf(const Report& report) {
  std::vector<std::string> precisions;
  precisions.reserve(report.nodes.size());
  for (const Report::Entry& entry : report.nodes) precisions.push_back(nameOf(entry.precision));
  return joinWithCommas(precisions);
}

std::string precisionsBy(std::string_view rules) {
  return precisionsOf(compileBy(fmt::format(R"({{"rules": [{}]}})", rules)).report);
}

}  // namespace

TEST_CASE("rules select by op, module type, module, glob and node, and the last one wins") {
  CHECK(precisionsBy("") == "int8, int8, int8");
  CHECK(precisionsBy(R"({"op": "linear", "mode": "float"})") == "float, float, float");
  CHECK(precisionsBy(R"({"op": "aten.relu", "mode": "float"})") == "int8, float, int8");
  CHECK(precisionsBy(R"({"module_type": "Body", "mode": "float"})") == "float, float, int8");
  CHECK(precisionsBy(R"({"module_type": "torch.nn.ReLU", "mode": "float"})") ==
        "int8, float, int8");
  CHECK(precisionsBy(R"({"module": "body", "op": "linear", "mode": "float"})") ==
        "float, float, int8");
  CHECK(precisionsBy(R"({"module": "h*d", "mode": "float"})") == "int8, int8, float");
  CHECK(precisionsBy(R"({"module": "*", "mode": "float"}, {"node": "y", "mode": "auto"})") ==
        "float, float, int8");
  checkContains(compileBy(R"({"global": {"mode": "float"}})").report.nodes[0].reason, "recipe");
}

TEST_CASE("an excluded op keeps its weights and sees unrounded operands") {
  const Graph graph = networkOf(
      {64, 4, 3, 3},
      {{"w", normalTensor({4, 4, 1, 1}, 1)}, {"v", Tensor::filled(DType::Float32, {4}, 2)}}, R"(
      {"name": "c", "op": "aten.conv2d", "args": ["x", "w"]},
      {"name": "n", "op": "aten.batch_norm", "args": ["c", "v", "v", "v", "v", false, 0.1, 1e-5, true]},
      {"name": "d", "op": "aten.conv2d", "args": ["x", "w"], "kwargs": {"stride": 3}},
      {"name": "e", "op": "aten.mul", "args": ["d", 0]},
      {"name": "y", "op": "aten.add", "args": ["n", "e"]})");
  const CompiledMethod compiled = compileBy(
      R"({"rules": [{"op": "batch_norm", "mode": "float"}, {"op": "add", "mode": "float"}]})",
      graph);
  CHECK(compiled.report.nodes[2].precision == Precision::Int8);
  CHECK(sqnrDb(evaluate(graph, inputsFor(graph, 1))[0],
               runListing(compiled.listing, inputsFor(graph, 1))[0]) > 110);
}

TEST_CASE("an exclusion holds behind a pool, and within a model that is mostly in float") {
  const Graph graph = networkOf({8, 4, 6, 6}, {{"w", normalTensor({4, 4, 1, 1}, 1)}}, R"(
      {"name": "c", "op": "aten.conv2d", "args": ["x", "w"]},
      {"name": "p", "op": "aten.max_pool2d", "args": ["c", 2]},
      {"name": "d", "op": "aten.conv2d", "args": ["p", "w"]},
      {"name": "y", "op": "aten.mul", "args": ["d", 3]})");
  CHECK(precisionsOf(compileBy(R"({"rules": [{"node": "d", "mode": "float"}]})", graph).report) ==
        "int8, float, float, float");
  CHECK(precisionsOf(compileBy(R"({"global": {"mode": "float"},
      "rules": [{"op": "conv2d", "mode": "static"}, {"op": "mul", "mode": "float"}]})",
                               graph)
                         .report) == "int8, float, float, float");
}

TEST_CASE("schemes and granularity reach the program") {
  const auto paramsOf = [](std::string_view settings) {
    const CompiledMethod compiled = compileBy(fmt::format(
        R"({{"global": {{"mode": "static"}}, "rules": [{{"module": "head", {}}}]}})", settings));
    CHECK(compiled.listing.steps.size() == 3);
    return compiled.listing.steps.back().op.as<Q8<MatmulOp>>()->params;
  };
  CHECK(paramsOf(R"("activations": "affine")").aZeroPoint == -128);
  CHECK(paramsOf(R"("activations": "symmetric")").aZeroPoint == 0);
  CHECK(paramsOf(R"("weights": "symmetric")").bScales.size() == 16);
  const Q8Params affine = paramsOf(R"("weights": "affine", "granularity": "per_tensor")");
  CHECK(affine.bScales.size() == 1);
  CHECK(affine.bZeroPoint != 0);
  CHECK(paramsOf(R"("round_results": false)").dtype == DType::Float32);
}

TEST_CASE("a wrong recipe is an error that suggests the right one") {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"rules": [{"module": "haed", "mode": "float"}]})",
       "no module 'haed'; did you mean 'head'?"},
      {R"({"rules": [{"module": "bod", "mode": "float"}]})", "did you mean 'body'"},
      {R"({"rules": [{"op": "conv2d", "mode": "float"}]})", "no op 'conv2d'"},
      {R"({"rules": [{"op": "relu", "module": "head", "mode": "float"}]})", "no node has all of"},
      {R"({"rules": [{"mode": "float"}]})", "a rule needs"},
      {R"({"global": {"obsrever": "min_max"}})", "did you mean 'observer'?"},
      {R"({"global": {"mode": "int4"}})", "expected one of auto, static"},
      {R"({"global": {"weights": "affine"}})", "per_tensor"},
      {R"({"global": {"percentile": 0.999}})", "above 50"},
      {R"({"int8_inputs": ["z"]})", "no float input 'z'"},
      {R"({"version": 3})", "update q8c"},
      {"[]", "JSON object"}};
  const Graph graph = perceptron();
  for (const auto& [text, message] : cases) {
    const Result<Recipe> recipe = parseRecipe(text);
    checkFails(recipe.ok() ? NodeSettings::resolve(*recipe, graph) : recipe.error(), message);
  }
}

TEST_CASE("a recipe reads back as it was written") {
  const std::string written = recipeToJson(
      must(parseRecipe(R"({"preset": "xnnpack", "global": {"eps": 1e-9, "equalize": true},
      "rules": [{"op": "linear", "module": "a.*", "percentile": 99.5}], "int8_inputs": true, "int8_outputs": ["y"]})")));
  CHECK(recipeToJson(must(parseRecipe(written))) == written);
  for (const char* part :
       {"xnnpack", "1e-09", R"({"op": "linear", "module": "a.*", "percentile": 99.5})", R"(["*"])"})
    checkContains(written, part);
}
