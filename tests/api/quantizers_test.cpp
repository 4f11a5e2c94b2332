#include <cmath>
#include <map>

#include "tests/api/models.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

using Annotate = std::function<void(const Graph& graph, Annotations& annotations)>;

CompileOptions with(const std::vector<Annotate>& quantizers, std::string recipe = "") {
  CompileOptions options{.recipe = recipe.empty() ? R"({"global": {"mode": "static"}})"
                                                  : std::move(recipe)};
  for (const Annotate& annotate : quantizers) {
    options.extensions.quantizers.push_back(
        {fmt::format("q{}", options.extensions.quantizers.size()),
         [annotate](const Graph& graph, Annotations& annotations) {
           annotate(graph, annotations);
           return Status();
         }});
  }
  return options;
}

Annotate giving(const std::string& node, const Annotation& annotation) {
  return [=](const Graph& graph, Annotations& annotations) {
    annotations.add(*graph.find(node), annotation);
  };
}

Q8Params paramsOf(const Compilation& compilation, std::string_view name) {
  const std::optional<Q8Parts> parts = partsOf(*compilation.graph().find(name));
  REQUIRE(parts);
  return parts->params;
}

void checkAccurate(const Compilation& compilation) {
  const Call inputs = rowsOf(32, 9);
  checkClose(must(runGraph(compilation.graph(), inputs))[0],
             must(runGraph(smallNetwork(), inputs))[0], 0.04);
}

Result<Compilation> attempt(const CompileOptions& options) {
  return Compilation::create(smallNetwork(), {rowsOf(64, 7)}, options);
}

const QuantSpec& weightSpec() {
  static const QuantSpec spec{.min = -127, .symmetric = true, .channelAxis = 0};
  return spec;
}

}  // namespace

TEST_CASE("a fixed spec holds, and the neighbours round once to it") {
  const FixedSpec fixed{.scales = {1.0F / 64}, .zeroPoint = -128};
  const Annotate onResult = giving("relu", {.result = fixed});
  const Annotate onOperand = giving("fc2", {{fixed, weightSpec()}});
  for (const Annotate& annotate : {onResult, onOperand}) {
    const Compilation compilation = compileSmallNetwork(with({annotate}));
    CHECK(paramsOf(compilation, "fc1").scale == 1.0F / 64);
    CHECK(paramsOf(compilation, "fc2").aScale == 1.0F / 64);
    CHECK(paramsOf(compilation, "fc2").aZeroPoint == -128);
    CHECK(compilation.graph().find("fc2")->operand(0)->name() == "fc1");
    checkAccurate(compilation);
  }
}

TEST_CASE("a shared spec joins distant tensors, whichever comes first") {
  const Compilation compilation =
      compileSmallNetwork(with({[](const Graph& graph, auto& annotations) {
        annotations.add(*graph.find("fc1"), {{SharedSpec{{graph.find("fc2"), 0}}, weightSpec()}});
        annotations.add(*graph.find("fc2"), {{QuantSpec{}, weightSpec()}});
      }}));
  const Q8Params first = paramsOf(compilation, "fc1");
  CHECK(first.aScale == paramsOf(compilation, "fc2").aScale);
  // It covers both the negative inputs and the larger activations.
  CHECK(static_cast<float>(-128 - first.aZeroPoint) * first.aScale < -0.98F);
  CHECK(static_cast<float>(127 - first.aZeroPoint) * first.aScale > 2);
  checkAccurate(compilation);
}

TEST_CASE("a derived spec sees the scales that the program ends up with") {
  const auto coarseBias = [](std::span<const FixedSpec> sources) {
    FixedSpec bias{sources[1].scales, 0, INT32_MIN, INT32_MAX, 0};
    for (float& scale : bias.scales) scale *= 100 * sources[0].scales[0];
    return bias;
  };
  const Compilation compilation =
      compileSmallNetwork(with({[&](const Graph& graph, auto& annotations) {
        const Node* fc1 = graph.find("fc1");
        annotations.add(
            *fc1, {{QuantSpec{}, weightSpec(), DerivedSpec{{{fc1, 0}, {fc1, 1}}, coarseBias}}});
      }}));
  const Q8Params params = paramsOf(compilation, "fc1");
  const Tensor& bias = *compilation.graph().find("fc1")->operand(2)->constant();
  const Tensor original = randomTensor(DType::Float32, {16}, 2);
  for (int i = 0; i < 16; ++i) {
    const double step = 100.0 * params.aScale * params.bScales[i];
    CHECK(std::abs(bias.valueAt(i) / step - std::round(original.valueAt(i) / step)) < 1e-3);
  }
  checkAccurate(compilation);
}

TEST_CASE("the recipe comes first, then the quantizers in order, then q8c's own") {
  const Annotate keep = giving("fc1", {.floatReason = "it is precious; nothing to change"});
  const Annotate quantizeBoth = [](const Graph& graph, Annotations& annotations) {
    annotations.add(*graph.find("fc1"), {{QuantSpec{}, weightSpec()}});
    annotations.add(*graph.find("fc2"), {{FixedSpec{{0.03125F}}, weightSpec()}});
  };
  const Compilation composed = compileSmallNetwork(with({keep, quantizeBoth}));
  CHECK(composed.graph().find("fc1")->is<MatmulOp>());
  checkContains(composed.report(), "it is precious");
  CHECK(paramsOf(composed, "fc2").aScale == 0.03125F);

  const Annotate share = [](const Graph& graph, Annotations& annotations) {
    annotations.add(*graph.find("fc1"), {{FixedSpec{{0.03125F}}, weightSpec()}});
    annotations.add(*graph.find("fc2"), {{SharedSpec{{graph.find("fc1"), 0}}, weightSpec()}});
  };
  const Compilation overruled =
      compileSmallNetwork(with({share}, R"({"rules": [{"node": "fc1", "mode": "float"}]})"));
  CHECK(overruled.graph().find("fc1")->operand(0)->name() == "x");
  CHECK(paramsOf(overruled, "fc2").aScale == 0.03125F);
}

TEST_CASE("a quantizer may ask for dynamic operands and for PT2E's observers") {
  const Compilation compilation = compileSmallNetwork(
      with({giving("fc1", {{DynamicSpec{{.span = ScaleSpan::Row}}, weightSpec()}}),
            giving("fc2", {{QuantSpec{.observer = "pt2e_histogram"}, weightSpec()}})}));
  CHECK(compilation.graph().find("fc1")->is<DynamicQ8<MatmulOp>>());
  CHECK(compilation.graph().find("fc2")->is<Q8<MatmulOp>>());
  checkAccurate(compilation);
}

TEST_CASE("an added observer chooses the ranges that a recipe gives it") {
  CompileOptions options{.recipe = R"({"global": {"mode": "static", "observer": "wide"}})"};
  checkFails(attempt(options), "there is no observer 'wide'");
  ValueRange answer{-8, 7.9375F};
  options.extensions.observers = {
      {"wide", [&](const Distribution& seen, const QuantSpec& /*spec*/) {
         double total = 0;
         for (const auto& bin : seen.bins) total += bin.share;
         CHECK(std::abs(total - 1) < 1e-9);
         return answer;
       }}};
  CHECK(paramsOf(must(attempt(options)), "fc1").aScale == 0.0625F);
  answer.max = NAN;
  checkFails(attempt(options), "the observer 'wide' chose");
}

TEST_CASE("a spec that cannot hold is refused, with the quantizer and the node") {
  const std::vector<std::pair<Annotation, std::string>> cases{
      {{{QuantSpec{.min = 0, .max = 255}}}, "quantizer 'q0': node 'fc2': operand 0: the levels 0"},
      {{{weightSpec()}}, "only a constant may have a scale for each channel"},
      {{{QuantSpec{.observer = "magic"}}}, "there is no observer 'magic'"},
      {{{FixedSpec{{0.0F}}}}, "scale"},
      {{{FixedSpec{{1}, 0, -100000, 100000}}}, "only a constant may have levels beyond int8"},
      {{{QuantSpec{}, FixedSpec{.scales = {1, 2}, .channelAxis = 0}}}, "needs 3 scales, not 2"},
      {{{QuantSpec{}, QuantSpec{}, QuantSpec{}}}, "has 2 operands, but specs for 3"},
      {{{SharedSpec{}}}, "node 'fc2': its spec refers to a site"},
      {{.result = DynamicSpec{}}, "its result cannot have this spec"}};
  for (const auto& [annotation, message] : cases)
    checkFails(attempt(with({giving("fc2", annotation)})), message);

  const auto inCircle = [](auto specFor) {
    return attempt(with({[=](const Graph& graph, Annotations& annotations) {
      const Node* fc2 = graph.find("fc2");
      annotations.add(*fc2, {{specFor(Site{fc2, 1}), specFor(Site{fc2, 0})}});
    }}));
  };
  checkFails(inCircle([](Site site) { return SharedSpec{site}; }), "form a circle");
  checkFails(inCircle([](Site site) {
               return DerivedSpec{{site}, [](auto from) { return from[0]; }};
             }),
             "derived in a circle");
}

TEST_CASE("a spec may be shared with the result of a node that is left to q8c") {
  const Compilation compilation =
      compileSmallNetwork(with({[](const Graph& graph, auto& annotations) {
        const SharedSpec producer{{graph.find("fc2")}};
        annotations.add(*graph.find("gate"), {{producer}, producer});
      }}));
  const Q8Params params = paramsOf(compilation, "fc2");
  REQUIRE(params.dtype == DType::Int8);
  const Tensor y = must(runGraph(compilation.graph(), rowsOf(1, 1)))[0];
  CHECK(std::abs(std::remainder(y.valueAt(0), params.scale)) < 1e-6);
}

TEST_CASE("an observer chooses the range of each channel of a weight") {
  QuantSpec spec = weightSpec();
  spec.observer = "wider";
  CompileOptions options = with({giving("fc2", {{QuantSpec{}, spec}})});
  options.extensions.observers = {
      {"wider", [](const Distribution& seen, const QuantSpec& /*spec*/) {
         return ValueRange{4 * seen.extremes.min, 4 * seen.extremes.max};
       }}};
  const Tensor weight = randomTensor(DType::Float32, {3, 16}, 3);
  ValueRange last;
  last.include(weight.rows(2, 1).values<float>());
  CHECK(paramsOf(compileSmallNetwork(options), "fc2").bScales[2] == 4 * last.peak() / 127);
}

TEST_CASE("a state may be read quantized, and the recipe spares its float nodes an input's spec") {
  Graph graph;
  Node* state = graph.addState("state", Tensor::filled(DType::Float32, {1}, 0.3));
  Node* sum =
      must(graph.addOp("sum", BinaryOp{}, {state, graph.addInput("x", {DType::Float32, {1}})}));
  graph.addOutput("y", sum);
  graph.addUpdate(state, sum);
  const Annotation halves{.result = FixedSpec{{0.5F}}};
  const Call x{Tensor::filled(DType::Float32, {1}, 0.9)};
  const auto firstResult = [&](const std::string& recipe) {
    const CompileOptions options = with({giving("state", halves), giving("x", halves)}, recipe);
    return must(runGraph(must(Compilation::create(graph, {x}, options)).graph(), x))[0].valueAt(0);
  };
  CHECK(firstResult("") == 1.5);
  CHECK(firstResult(R"({"global": {"mode": "float"}})") == 0.3F + 0.9F);
}
