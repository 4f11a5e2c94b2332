// Each accuracy method against a network of the kind that it is for, on data that it did not see.

#include "compiler/cpu_evaluator.h"
#include "quantizer/methods/equalization.h"
#include "quantizer/methods/rounding.h"
#include "tests/compiler/networks.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

const Floats kUneven{30, 1, 0.3F, 1, 2, 0.5F, 1, 1};
const Floats kInverse{1 / 30.0F, 1, 1 / 0.3F, 1, 0.5F, 2, 1, 1};

Tensor shifted(Tensor tensor, float offset) {
  for (float& x : tensor.mutableValues<float>()) x += offset;
  return tensor;
}

/// What a setting adds to the SQNR, in dB.
double gainOf(std::string_view setting, std::string_view others, const Graph& graph,
              const Tensor& calibration, const Tensor& input) {
  const auto sqnr = [&](bool isOn) {
    return heldOutSqnrDb(
        graph, optionsOf(fmt::format(R"({{"global": {{"{}": {}{}}}}})", setting, isOn, others)),
        calibration, input);
  };
  return sqnr(true) - sqnr(false);
}

/// Checks that equalizing changes the graph and keeps its results, and gives the gain in int8.
double checkEqualizes(const Graph& graph, const Floats& inputFactors = {1},
                      std::string_view others = "") {
  const Dims dims = graph.inputs()[0]->type().exampleDims();
  const Tensor calibration = normalTensor(dims, 8, inputFactors, dims.rank() - 1);
  const CpuTarget target;
  const CpuEvaluator evaluator;
  Graph equalized = graph.clone();
  QuantizerContext context{equalized,       target,
                           evaluator,       must(NodeSettings::resolve({}, graph)),
                           Effort::Default, calibrateOn(graph, {{calibration}})};
  equalize({&context, 1}, SharedWeights({}));
  CHECK(std::any_of(equalized.begin(), equalized.end(), [](const Node& node) {
    return node.isRescaled || node.name().ends_with(".balanced");
  }));
  CHECK(sqnrDb(evaluate(graph, {calibration})[0], evaluate(equalized, {calibration})[0]) > 100);
  return gainOf("equalize", others, graph, calibration,
                normalTensor(dims, 9, inputFactors, dims.rank() - 1));
}

/// The largest sum of like-signed weights in a lane, over the int8 matrices [outputs, depth].
int largestLaneSum(const Listing& listing, int weightsPerLane) {
  int largest = 0;
  for (const Tensor& constant : listing.constants) {
    for (int64_t first = 0; constant.dtype == DType::Int8 && first < constant.elements();
         first += laneSpanOf(weightsPerLane)) {
      std::array<std::array<int, 2>, 2> sums{};
      for (int i = 0; i < laneSpanOf(weightsPerLane); ++i) {
        const int8_t weight = constant.values<int8_t>()[first + i];
        largest = std::max(largest, sums[laneOf(i)][weight < 0 ? 1 : 0] += std::abs(weight));
      }
    }
  }
  return largest;
}

constexpr std::string_view kLinear = R"({"name": "y", "op": "aten.linear", "args": ["x", "w"]})";

}  // namespace

TEST_CASE("equalizing folds into convolutions, through ReLU and below ReLU6's ceiling") {
  const std::string activation = GENERATE("relu", "relu6");
  const int64_t groups = GENERATE(1, 16);
  Floats factors = kUneven;
  for (float& factor : factors) factor /= 20;
  const Graph graph =
      networkOf({2, 4, 16, 16},
                {{"a", normalTensor({16, 4, 1, 1}, 1, factors)},
                 {"b", normalTensor({16, 16 / groups, 3, 3}, 2, kInverse, groups == 1 ? 1 : 0)}},
                fmt::format(R"({{"name": "h", "op": "aten.conv2d", "args": ["x", "a"]}},
                     {{"name": "r", "op": "aten.{}", "args": ["h"]}},
                     {{"name": "y", "op": "aten.conv2d", "args": ["r", "b", null, 1, 1, 1, {}]}})",
                            activation, groups));
  CHECK(checkEqualizes(graph) > 12);
  CHECK(checkEqualizes(graph, {1}, R"(, "granularity": "per_tensor")") > 12);
}

TEST_CASE("equalizing respects a ceiling anywhere on the way, and works beside any observer") {
  const Graph graph = networkOf(
      {2, 4, 24, 24},
      {{"a", normalTensor({16, 4, 1, 1}, 1, kUneven)}, {"b", normalTensor({8, 16, 1, 1}, 2)}}, R"(
      {"name": "h", "op": "aten.conv2d", "args": ["x", "a"]},
      {"name": "r", "op": "aten.relu", "args": ["h"]},
      {"name": "p", "op": "aten.max_pool2d", "args": ["r", 2]},
      {"name": "c", "op": "aten.relu6", "args": ["p"]},
      {"name": "y", "op": "aten.conv2d", "args": ["c", "b"]})");
  checkEqualizes(graph, {0.3F});
  const Tensor x = normalTensor({2, 4, 24, 24}, 8, {0.3F});
  for (const std::string& observer : enumNames(ObserverKind{})) {
    CHECK(heldOutSqnrDb(graph,
                        optionsOf(fmt::format(R"({{"global": {{"observer": "{}"}}}})", observer)),
                        x, x) > 20);
  }
}

TEST_CASE("a product of a state is scaled for what the state comes to hold") {
  const Graph graph = parseGraph(R"({"inputs": [{"name": "x", "shape": [1, 2]}],
      "constants": [{"name": "last", "data": [[0.0, 0]], "update": "x"}, {"name": "w", "data": [[1.0, 2], [3, 4]]}],
      "nodes": [{"name": "y", "op": "aten.linear", "args": ["last", "w"]}], "outputs": ["y"]})");
  const Call x{Tensor::fromValues({1, 2}, Floats{3, -1})};
  for (const char* recipe : {"{}", R"({"global": {"mode": "static"}})",
                             R"({"preset": "xnnpack", "global": {"round_results": false}})"}) {
    Executor session(
        must(Executable::create(compileOn(graph.clone(), x, optionsOf(recipe)).listing)));
    must(runAndCopy(session, x));
    checkClose(must(runAndCopy(session, x))[0], Tensor::fromValues({1, 2}, Floats{1, 5}), 0.1);
  }
}

TEST_CASE("a layer norm's outliers and offsets migrate into all weights that read it") {
  const Graph graph = networkOf({512, 64},
                                {{"g", normalTensor({64}, 1, kUneven)},
                                 {"s", normalTensor({64}, 2, {40})},
                                 {"a", normalTensor({32, 64}, 3, kInverse, 1)},
                                 {"b", normalTensor({64, 32}, 4, kInverse)}},
                                R"(
      {"name": "n", "op": "aten.layer_norm", "args": ["x", [64], "g", "s"]},
      {"name": "p", "op": "aten.linear", "args": ["n", "a"]},
      {"name": "q", "op": "aten.mm", "args": ["n", "b"]},
      {"name": "y", "op": "aten.cat", "args": [["p", "q"], 1]})");
  CHECK(checkEqualizes(graph, {1}, R"(, "mode": "dynamic")") > 12);
}

TEST_CASE("raw features of wildly different sizes do not share a scale") {
  const Graph graph =
      networkOf({32, 4}, {{"w", normalTensor({16, 4}, 1, {1e-3F, 1, 1, 1}, 1)}}, kLinear);
  CHECK(checkEqualizes(graph, {1e3, 1, 1, 1}) > 25);
}

TEST_CASE("the ops that centre and scale the operand of a static product stay in float") {
  // The second reader keeps the balance from folding into the norm.
  const Graph graph = networkOf({512, 8},
                                {{"g", Tensor::filled(DType::Float32, {8}, 1)},
                                 {"s", Tensor::fromValues({8}, Floats{900, 0, 0, 0, 0, 0, 0, 0})},
                                 {"w", normalTensor({16, 8}, 1)}},
                                R"(
      {"name": "n", "op": "aten.layer_norm", "args": ["x", [8], "g", "s"]},
      {"name": "p", "op": "aten.linear", "args": ["n", "w"]},
      {"name": "m", "op": "aten.amin", "args": ["n", [1], true]},
      {"name": "y", "op": "aten.maximum", "args": ["p", "m"]})");
  CHECK(checkEqualizes(graph, {1}, R"(, "mode": "static")") > 15);
}

TEST_CASE("channels that a ReLU silenced in calibration are not raised until they clip") {
  const Graph graph = networkOf({512, 8},
                                {{"u", normalTensor({64, 8}, 1)},
                                 {"b", shifted(normalTensor({64}, 2, {4}), -6)},
                                 {"w", normalTensor({16, 64}, 3)}},
                                R"(
      {"name": "h", "op": "aten.linear", "args": ["x", "u", "b"]},
      {"name": "r", "op": "aten.relu", "args": ["h"]},
      {"name": "y", "op": "aten.linear", "args": ["r", "w"]})");
  CHECK(gainOf("equalize", R"(, "mode": "static")", graph, normalTensor({512, 8}, 8),
               normalTensor({512, 8}, 9)) > -1);
}

TEST_CASE("equalizing one reader of a shared weight leaves the other's alone") {
  const Graph graph = networkOf({256, 32}, {{"w", normalTensor({32, 32}, 1, kInverse, 1)}}, R"(
      {"name": "h", "op": "aten.linear", "args": ["x", "w"]},
      {"name": "y", "op": "aten.linear", "args": ["h", "w"]})");
  CHECK(checkEqualizes(graph, kUneven) > 10);
}

TEST_CASE("weights make up for each other's rounding where their inputs are correlated") {
  // The first product gives inputs of low rank, and the outlier makes the weights' steps coarse.
  Tensor weight = normalTensor({48, 192}, 2);
  for (size_t row = 0; row < 48; ++row) weight.mutableValues<float>()[row * 192 + row] = 25;
  const Graph graph = networkOf({1024, 8}, {{"a", normalTensor({192, 8}, 1)}, {"w", weight}}, R"(
      {"name": "h", "op": "aten.linear", "args": ["x", "a"]},
      {"name": "g", "op": "aten.linear", "args": ["h", "w"]},
      {"name": "n", "op": "aten.neg", "args": ["h"]},
      {"name": "k", "op": "aten.linear", "args": ["n", "w"]},
      {"name": "y", "op": "aten.cat", "args": [["g", "k"], 1]})");
  CHECK(gainOf("compensate_rounding", R"(, "equalize": false)", graph, normalTensor({1024, 8}, 8),
               normalTensor({1024, 8}, 9)) > 4);
}

TEST_CASE("each reader's bias takes up the mean error of a weight") {
  const Graph graph = networkOf({256, 64}, {{"w", normalTensor({32, 64}, 1)}}, R"(
      {"name": "g", "op": "aten.linear", "args": ["x", "w"]},
      {"name": "n", "op": "aten.neg", "args": ["x"]},
      {"name": "k", "op": "aten.linear", "args": ["n", "w"]},
      {"name": "y", "op": "aten.cat", "args": [["g", "k"], 1]})");
  CHECK(gainOf("correct_bias",
               R"(, "equalize": false, "compensate_rounding": false, "mode": "dynamic")", graph,
               shifted(normalTensor({256, 64}, 8), 20),
               shifted(normalTensor({256, 64}, 9), 20)) > 6);
}

TEST_CASE("the avx2 target bounds lanes of weights only where that costs next to nothing") {
  const Graph graph = networkOf({256, 256}, {{"w", normalTensor({40, 256}, 1)}}, kLinear);
  const std::string_view recipe =
      R"({"global": {"equalize": false, "observer": "min_max", "mode": "static"}})";
  const auto laneSum = [&](const Tensor& x, CpuTuning tuning, int weights) {
    return largestLaneSum(compileOn(graph.clone(), {x}, optionsOf(recipe, tuning)).listing,
                          weights);
  };
  Tensor coarse = normalTensor({256, 256}, 8);
  coarse.mutableValues<float>()[0] = 40;
  CHECK(laneSum(coarse, CpuTuning::Avx2, 4) <= 128);
  CHECK(laneSum(coarse, CpuTuning::Generic, 2) > 128);
  const Tensor fine = randomTensor(DType::Float32, {256, 256}, 8);
  CHECK(laneSum(fine, CpuTuning::Avx2, 4) > 128);
  for (const Tensor& x : {coarse, fine}) {
    CHECK(heldOutSqnrDb(graph, optionsOf(recipe, CpuTuning::Avx2), x, x) >
          heldOutSqnrDb(graph, optionsOf(recipe), x, x) - 1);
  }
}

TEST_CASE("a product is dynamic if its rows differ in range, or nothing is known of them") {
  const Graph graph = networkOf({256, 64}, {{"w", normalTensor({32, 64}, 1)}}, kLinear);
  const auto isDynamic = [](const CompiledMethod& compiled) {
    return stepsOf(compiled.listing, "q8.dynamic_matmul").size() == 1;
  };
  CHECK_FALSE(isDynamic(compileOn(graph.clone(), inputsFor(graph, 1))));
  const Tensor uneven = normalTensor({256, 64}, 8, kUneven);
  CHECK(isDynamic(compileOn(graph.clone(), {uneven})));
  const CompiledMethod uncalibrated = must(runPipeline(graph.clone(), {}, {}));
  CHECK(isDynamic(uncalibrated));
  CHECK(sqnrDb(evaluate(graph, {uneven})[0], runListing(uncalibrated.listing, {uneven})[0]) > 38);
}

TEST_CASE("attention stays accurate on fewer tokens than calibration saw") {
  const Graph graph = parseGraph(
      R"({"symbols": {"n": {"max": 128}}, "inputs": [{"name": "x", "shape": [2, "n", 16]}],
      "nodes": [{"name": "y", "op": "aten.scaled_dot_product_attention", "args": ["x", "x", "x"]}], "outputs": ["y"]})");
  CHECK(heldOutSqnrDb(graph, {}, normalTensor({2, 128, 16}, 1, {0.3F}),
                      normalTensor({2, 4, 16}, 2, {0.3F})) > 38);
}

TEST_CASE("one large token does not spoil the residual stream of the others") {
  const Graph graph = networkOf({16, 32}, {{"w", normalTensor({32, 32}, 1, {0.2F})}}, R"(
      {"name": "n", "op": "aten.layer_norm", "args": ["x", [32]]},
      {"name": "h", "op": "aten.linear", "args": ["n", "w"]},
      {"name": "s", "op": "aten.add", "args": ["x", "h"]},
      {"name": "y", "op": "aten.layer_norm", "args": ["s", [32]]})");
  Floats tokens(16, 1);
  tokens[0] = 30;
  CHECK(heldOutSqnrDb(graph, {}, normalTensor({16, 32}, 8, tokens),
                      normalTensor({16, 32}, 9, tokens)) > 35);
}
