// Models that plain int8 ruins, compiled with default settings and tried on other inputs.

#include <nlohmann/json.hpp>

#include "q8c/compiler/compile.h"
#include "q8c/runtime/session.h"
#include "tests/compiler/networks.h"
#include "tests/support/testing.h"

namespace q8c::testing {
namespace {

constexpr const char* kWithoutLadder = R"({"global": {"climb": false}})";

struct Fragile {
  Graph graph;
  std::function<Call(unsigned seed)> sample;
  /// If calibration is to see other inputs.
  std::function<Call(unsigned seed)> typical = sample;

  [[nodiscard]] Compilation compiled(const CompileOptions& options = {}) const {
    std::vector<Call> calls(24);
    for (unsigned seed = 0; seed < calls.size(); ++seed) calls[seed] = typical(seed);
    return must(Compilation::create(graph, calls, options));
  }

  /// That of the worst of so many calls in one session.
  [[nodiscard]] double sqnrOf(const Compilation& compilation, unsigned count = 6) const {
    Session session(must(compilation.program()));
    Executor model(must(toExecutable(graph)));
    double worst = INFINITY;
    for (unsigned seed = 100; seed < 100 + count; ++seed) {
      const Call inputs = sample(seed);
      const Result<Session::Views> outputs =
          session.run(std::vector<TensorView>(inputs.begin(), inputs.end()));
      if (!outputs.ok()) return -HUGE_VAL;
      worst = std::min(worst,
                       sqnrDb(must(runAndCopy(model, inputs))[0], Tensor::copyOf((*outputs)[0])));
    }
    return worst;
  }

  void checkMended(const std::string& backend, unsigned count = 6) const {
    CAPTURE(backend);
    CHECK(sqnrOf(compiled({.backend = backend, .recipe = kWithoutLadder}), count) < 18);
    const Compilation mended = compiled({.backend = backend});
    CHECK(sqnrOf(mended, count) > 22);
    checkContains(mended.summary(), "climbed");
    CHECK(mended.warnings().empty());
  }
};

std::function<Call(unsigned)> normalInputs(const Dims& dims, const Floats& factors = {1}) {
  return [=](unsigned seed) { return Call{normalTensor(dims, 10 + seed, factors)}; };
}

nlohmann::json macsIn(const Compilation& compilation) {
  return nlohmann::json::parse(compilation.report())["macs"];
}

Fragile unevenSilu() {
  const Dims dims{1, 4, 8, 8};
  return {networkOf(dims,
                    {{"a", normalTensor({8, 4, 1, 1}, 1, {20, 0.1F})},
                     {"b", normalTensor({8, 1, 3, 3}, 2, {0.01F, 10})}},
                    R"(
      {"name": "wide", "op": "aten.conv2d", "args": ["x", "a"]},
      {"name": "act", "op": "aten.silu", "args": ["wide"]},
      {"name": "y", "op": "aten.conv2d", "args": ["act", "b", null, 1, 0, 1, 8]})"),
          normalInputs(dims)};
}

Fragile quietAmongLoud() {
  const Dims dims{4, 2, 32};
  return {networkOf(dims, {{"w", normalTensor({8, 2, 3}, 1)}}, R"(
      {"name": "h", "op": "aten.conv1d", "args": ["x", "w"]},
      {"name": "y", "op": "aten.group_norm", "args": ["h", 1]})"),
          normalInputs(dims, {100, 1, 1, 1})};
}

TEST_CASE("uneven channels before a SiLU get a scale each, and stay in int8") {
  const std::string backend = GENERATE("xnnpack", "onnx");
  unevenSilu().checkMended(backend);
  const nlohmann::json macs = macsIn(unevenSilu().compiled({.backend = backend}));
  CHECK(macs["int8"] == macs["total"]);
}

TEST_CASE("quiet samples survive among loud ones") {
  quietAmongLoud().checkMended(GENERATE("cpu", "xnnpack", "onnx"));
}

TEST_CASE("a product before a cosine leaves int8") {
  const Dims dims{16, 8};
  const Fragile model{networkOf(dims, {{"w", normalTensor({8, 8}, 1, {20})}}, R"(
      {"name": "h", "op": "aten.linear", "args": ["x", "w"]}, {"name": "y", "op": "aten.cos", "args": ["h"]})"),
                      normalInputs(dims)};
  model.checkMended(GENERATE("cpu", "xnnpack", "onnx"));
}

TEST_CASE("a difference that cancels is taken in float, and the product after it in int8") {
  Graph graph = parseGraph(
      R"({"inputs": [{"name": "a", "shape": [1, 1, 8, 8]}, {"name": "b", "shape": [1, 1, 8, 8]}],
      "constants": [{"name": "w", "shape": [2, 1, 1, 2], "data": [1, 2, -3, 1]}],
      "nodes": [{"name": "d", "op": "aten.sub", "args": ["b", "a"]}, {"name": "y", "op": "aten.conv2d", "args": ["d", "w"]}],
      "outputs": ["y"]})");
  const Fragile model{std::move(graph), [](unsigned seed) {
                        const Tensor a = normalTensor({1, 1, 8, 8}, seed);
                        Tensor b = normalTensor(a.dims, 1000 + seed, {0.01F});
                        for (int64_t i = 0; i < a.elements(); ++i)
                          b.mutableValues<float>()[i] += a.values<float>()[i];
                        return Call{a, b};
                      }};
  model.checkMended(GENERATE("cpu", "xnnpack"));
  CHECK(macsIn(model.compiled())["int8"] == 224);
}

TEST_CASE("coordinates that are computed after the last product are not rounded") {
  const Dims dims{50, 16};
  const Fragile model{networkOf(dims, {{"w", normalTensor({2, 16}, 1, {0.2F})}}, R"(
      {"name": "h", "op": "aten.linear", "args": ["x", "w"]}, {"name": "s", "op": "aten.sigmoid", "args": ["h"]},
      {"name": "centre", "op": "aten.select.int", "args": ["s", 1, 0]},
      {"name": "size", "op": "aten.select.int", "args": ["s", 1, 1]},
      {"name": "y", "op": "aten.sub", "args": ["centre", "size"]})"),
                      normalInputs(dims)};
  const Compilation compilation = model.compiled({.recipe = kWithoutLadder});
  const nlohmann::json report = nlohmann::json::parse(compilation.report());
  for (const auto& node : report["nodes"])
    CHECK((node["precision"] == "int8") == (node["name"] == "h"));
}

Graph twoConvolutions(const Dims& dims) {
  return networkOf(dims,
                   {{"a", normalTensor({8, 3, 3, 3}, 1)}, {"b", normalTensor({4, 8, 3, 3}, 2)}}, R"(
      {"name": "h", "op": "aten.conv2d", "args": ["x", "a", null, 1, 1]}, {"name": "r", "op": "aten.relu", "args": ["h"]},
      {"name": "y", "op": "aten.conv2d", "args": ["r", "b"]})");
}

TEST_CASE("a freak calibration sample ruins nothing, whether or not it is held out") {
  const Dims dims{1, 3, 8, 8};
  const unsigned freak = GENERATE(1, 2);
  const Fragile model{twoConvolutions(dims), normalInputs(dims), [=](unsigned seed) {
                        Call call = normalInputs(dims)(seed);
                        if (seed == freak) call[0].mutableValues<float>()[27] = -9999;
                        return call;
                      }};
  CHECK(model.sqnrOf(model.compiled()) > 22);
}

TEST_CASE("calibration on a constant fixes no scale") {
  const Dims dims{1, 3, 8, 8};
  const Fragile model{twoConvolutions(dims), normalInputs(dims), [=](unsigned /*seed*/) {
                        return Call{Tensor::filled(DType::Float32, dims, 0.5)};
                      }};
  const Compilation compilation = model.compiled({.backend = GENERATE("cpu", "xnnpack", "onnx")});
  CHECK(model.sqnrOf(compilation) > 30);
  CHECK(macsIn(compilation)["int8"] == macsIn(compilation)["total"]);
}

TEST_CASE("state that outgrows calibration is found by a long run") {
  const Dims dims{1, 3, 6, 6};
  const Fragile model{networkOf(dims,
                                {{"a", normalTensor({8, 3, 3, 3}, 1)},
                                 {"b", normalTensor({4, 8, 3, 3}, 2)},
                                 {"sum", Tensor::filled(DType::Float32, dims, 0)}},
                                R"(
      {"name": "size", "op": "aten.abs", "args": ["x"]}, {"name": "s", "op": "aten.add_", "args": ["sum", "size"]},
      {"name": "h", "op": "aten.conv2d", "args": ["s", "a"]}, {"name": "r", "op": "aten.relu", "args": ["h"]},
      {"name": "y", "op": "aten.conv2d", "args": ["r", "b"]})"),
                      normalInputs(dims)};
  // With static scales, the check of ranges fails the calls.
  CHECK(model.sqnrOf(model.compiled({.recipe = kWithoutLadder}), 200) == -INFINITY);
  const Compilation compilation = model.compiled();
  checkContains(compilation.summary(), "a long run of state");
  CHECK(model.sqnrOf(compilation, 200) > 15);
}

TEST_CASE("attention that was calibrated without padding is right with it") {
  Graph graph = parseGraph(
      R"({"inputs": [{"name": "x", "shape": [1, 16, 8]}, {"name": "mask", "shape": [1, 16], "dtype": "bool"}],
      "nodes": [{"name": "q", "op": "aten.mul", "args": ["x", 0.1]},
                {"name": "y", "op": "aten.scaled_dot_product_attention", "args": ["q", "x", "x", "mask"]}], "outputs": ["y"]})");
  const auto withTokens = [](int64_t count) {
    return [=](unsigned seed) {
      Tensor mask = Tensor::filled(DType::Bool, {1, 16}, 0);
      std::ranges::fill(mask.mutableValues<uint8_t>().first(count), 1);
      return Call{normalTensor({1, 16, 8}, seed), mask};
    };
  };
  Fragile{std::move(graph), withTokens(2), withTokens(16)}.checkMended(GENERATE("xnnpack", "onnx"));
}

TEST_CASE("a model that is right in int8 does not climb") {
  const Dims dims{1, 3, 8, 8};
  const Fragile model{twoConvolutions(dims), normalInputs(dims)};
  CHECK(model.compiled().report() == model.compiled({.recipe = kWithoutLadder}).report());
}

TEST_CASE("a margin is spent on lanes, unless the recipe says how much") {
  const Dims dims{128, 512};
  const Fragile model{networkOf(dims, {{"w", normalTensor({512, 512}, 1)}},
                                R"({"name": "y", "op": "aten.linear", "args": ["x", "w"]})"),
                      normalInputs(dims)};
  const Compilation spent = model.compiled();
  const Compilation frugal = model.compiled({.recipe = R"({"global": {"lane_tolerance": 0}})"});
  checkContains(spent.recipe(), "lane_tolerance");
  CHECK(model.sqnrOf(spent, 1) < model.sqnrOf(frugal, 1) - 1);
  CHECK(model.sqnrOf(spent, 1) > model.sqnrOf(frugal, 1) - 6);
}

TEST_CASE("attention with 16 bits has finer levels, and stays one op") {
  const Dims dims{2, 300, 16};
  const Fragile model{
      networkOf(
          dims, {},
          R"({"name": "y", "op": "aten.scaled_dot_product_attention", "args": ["x", "x", "x"]})"),
      normalInputs(dims)};
  const Compilation fine = model.compiled({.activationBits = 16});
  CHECK(macsIn(fine)["int16"] == macsIn(fine)["total"]);
  CHECK(model.sqnrOf(fine, 1) > model.sqnrOf(model.compiled({.recipe = kWithoutLadder}), 1) + 10);
}

TEST_CASE("the ladder's recipe gives the same program, and so does any number of threads") {
  const TempFolder folder;
  const auto bytesOf = [&](const Compilation& compilation) {
    must(compilation.save(folder.path("p.q8p")));
    return readFile(folder.path("p.q8p"));
  };
  const Fragile model = quietAmongLoud();
  const Compilation first = model.compiled();
  CHECK((bytesOf(first) == bytesOf(model.compiled({.recipe = first.recipe()}))));
  CHECK((bytesOf(first) == bytesOf(model.compiled({.threads = 3}))));
}

TEST_CASE("without samples, random inputs show what is ruined") {
  const Dims dims{16, 8};
  const Fragile model{networkOf(dims, {{"w", normalTensor({8, 8}, 1, {100})}}, R"(
      {"name": "h", "op": "aten.linear", "args": ["x", "w"]}, {"name": "y", "op": "aten.cos", "args": ["h"]})"),
                      normalInputs(dims)};
  CHECK(model.sqnrOf(must(Compilation::create(model.graph, {}))) > 22);
}

TEST_CASE("an explicit choice is obeyed, and its damage is stated") {
  const Compilation compilation = quietAmongLoud().compiled({.mode = Mode::Static});
  CHECK(compilation.summary().find("climbed") == std::string::npos);
  REQUIRE(compilation.warnings().size() == 1);
  checkContains(compilation.warnings()[0], "is far from the float model's");
}

TEST_CASE("16-bit activations hold what 8 bits cannot, where the back end has them") {
  const Fragile model = quietAmongLoud();
  const Compilation compilation =
      model.compiled({.backend = GENERATE("cpu", "qnn"), .activationBits = 16});
  CHECK(model.sqnrOf(compilation) > 33);
  CHECK(macsIn(compilation)["int16"] == macsIn(compilation)["total"]);
  checkFails(Compilation::create(model.graph, {model.sample(0)},
                                 {.backend = "xnnpack", .activationBits = 16}),
             "no 16-bit activations");
}

TEST_CASE("an accuracy target moves only the layers that it needs") {
  // Only a large weight meets the inputs' smallest channels, which rounding flattens.
  const Dims dims{16, 32};
  const Fragile model{networkOf(dims,
                                {{"a", normalTensor({32, 32}, 1, {100, 0.01F})},
                                 {"b", normalTensor({32, 32}, 2, {0.01F, 100}, 1)},
                                 {"c", normalTensor({256, 32}, 3)}},
                                R"(
      {"name": "first", "op": "aten.linear", "args": ["x", "a"]},
      {"name": "fragile", "op": "aten.linear", "args": ["first", "b"]},
      {"name": "y", "op": "aten.linear", "args": ["fragile", "c"]})"),
                      normalInputs(dims)};
  const auto precisionsFor = [&](double leastDb) {
    const Compilation compilation =
        model.compiled({.recipe = R"({"global": {"equalize": false}})", .minSqnr = leastDb});
    const nlohmann::json report = nlohmann::json::parse(compilation.report());
    std::string all;
    for (const nlohmann::json& node : report["nodes"])
      all += node["precision"].get<std::string>() + " ";
    return all;
  };
  CHECK(precisionsFor(0) == "int8 int8 int8 ");
  CHECK(precisionsFor(30) == "int8 float int8 ");
  CHECK(precisionsFor(90) == "float float float ");
}

}  // namespace
}  // namespace q8c::testing
