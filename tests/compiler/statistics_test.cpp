#include "compiler/files/statistics_file.h"
#include "importers/data/formats/tensor_files.h"
#include "serializers/cpu/q8p_writer.h"
#include "tests/compiler/networks.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

Result<Statistics> parse(std::string_view bytes) {
  TempFolder folder;
  return readStatistics(folder.write("s.npz", bytes));
}

std::string programOf(const Graph& graph, const PipelineOptions& options,
                      const Statistics& statistics) {
  const TempFolder folder;
  const CompiledMethod compiled = must(runPipeline(graph.clone(), options, statistics));
  must(writeQ8p(folder.path("p.q8p"), &compiled.listing));
  return readFile(folder.path("p.q8p"));
}

Graph convolutional() {
  return networkOf({1, 3, 24, 24},
                   {{"a", normalTensor({8, 3, 3, 3}, 1)}, {"b", normalTensor({5, 22}, 2)}}, R"(
      {"name": "h", "op": "aten.conv2d", "args": ["x", "a"]},
      {"name": "r", "op": "aten.relu", "args": ["h"]},
      {"name": "y", "op": "aten.linear", "args": ["r", "b"]})");
}

/// As a file holds them.
Statistics reduced(Statistics statistics) {
  statistics.reduceToMoments(convolutional());
  return statistics;
}

/// As the driver uses those of a file.
Statistics withRows(Statistics statistics) {
  statistics.makeUpRows(convolutional(), 1024);
  return statistics;
}

std::string bytesOf(const Statistics& statistics) {
  const TempFolder folder;
  must(writeStatistics(folder.path("s.npz"), reduced(statistics)));
  return readFile(folder.path("s.npz"));
}

void checkSameMoments(const RowMoments& actual, const RowMoments& expected, double leastDb) {
  const auto tensorOf = [](const Floats& x) { return Tensor::fromValues({std::ssize(x)}, x); };
  CHECK(actual.count == expected.count);
  CHECK(sqnrDb(tensorOf(expected.covariances), tensorOf(actual.covariances)) > leastDb);
  CHECK(sqnrDb(tensorOf(expected.means), tensorOf(actual.means)) > leastDb);
}

/// Their ranges differ, so that histograms have to grow.
std::vector<Call> seededCalls(const std::vector<unsigned>& seeds) {
  std::vector<Call> calls;
  calls.reserve(seeds.size());
  for (const unsigned seed : seeds)
    calls.push_back({normalTensor({1, 3, 24, 24}, seed, {static_cast<float>(1U << seed)})});
  return calls;
}

}  // namespace

TEST_CASE("statistics do not depend on order, and shards merge to the result of one pass") {
  const Graph graph = convolutional();
  const Statistics whole = calibrateOn(graph, seededCalls({0, 1, 2, 3, 4, 5, 6}));
  CHECK((bytesOf(calibrateOn(graph, seededCalls({6, 2, 5, 0, 4, 1, 3}))) == bytesOf(whole)));
  Statistics merged = calibrateOn(graph, seededCalls({5, 0}));
  must(merged.include(calibrateOn(graph, seededCalls({1, 6, 3, 2, 4}))));
  CHECK((bytesOf(merged) == bytesOf(whole)));
  CHECK((programOf(graph, {}, merged) == programOf(graph, {}, whole)));
}

TEST_CASE("saved shards merge to the moments of one pass, in either order") {
  const Graph graph = convolutional();
  const auto saved = [&](const std::vector<unsigned>& seeds) {
    return must(parse(bytesOf(calibrateOn(graph, seededCalls(seeds)))));
  };
  Statistics merged = saved({0});
  must(merged.include(saved({2})));
  Statistics reversed = saved({2});
  must(reversed.include(saved({0})));
  CHECK((bytesOf(merged) == bytesOf(reversed)));
  REQUIRE(merged.moments.size() == 2);
  for (const auto& [key, moments] : saved({0, 2}).moments)
    checkSameMoments(merged.moments.at(key), moments, 100);
}

TEST_CASE("saved statistics hold no sample, and the rows that stand in have the same moments") {
  const Graph graph = convolutional();
  const Statistics seen = calibrateOn(graph, seededCalls({1}));
  const Statistics saved = must(parse(bytesOf(seen)));
  CHECK(saved.samples.empty());
  const Statistics restored = withRows(saved);
  for (const auto& [key, moments] : reduced(restored).moments) {
    checkSameMoments(moments, saved.moments.at(key), 35);
    CHECK(restored.samples.at(key).rows(1) != seen.samples.at(key).rows(1));
  }
}

TEST_CASE("statistics stop growing") {
  const Graph graph = convolutional();
  CHECK(bytesOf(calibrateOn(graph, seededCalls({0, 1, 2, 3, 4, 5, 6}))).size() ==
        bytesOf(calibrateOn(graph, seededCalls({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}))).size());
}

TEST_CASE("saved statistics serve another recipe") {
  const Graph graph = convolutional();
  const PipelineOptions other =
      optionsOf(R"({"global": {"observer": "percentile", "activations": "symmetric"},
      "rules": [{"op": "relu", "mode": "float"}]})");
  const Statistics saved = must(parse(bytesOf(calibrateOn(graph, seededCalls({0, 1})))));
  CHECK(
      (programOf(graph, other, withRows(saved)) ==
       programOf(graph, other, withRows(reduced(calibrateOn(graph, seededCalls({0, 1}), other))))));
  checkFails(runPipeline(graph.clone(), optionsOf(R"({"preset": "xnnpack"})"), saved),
             "without the observer pt2e_histogram");
}

TEST_CASE("PT2E's observers are saved, but refuse to merge") {
  const Graph graph = convolutional();
  const PipelineOptions options = optionsOf(fmt::format(
      R"({{"global": {{"observer": "{}"}}}})", GENERATE("moving_average", "pt2e_histogram")));
  Statistics first = calibrateOn(graph, seededCalls({0, 2}), options);
  CHECK((programOf(graph, options, must(parse(bytesOf(first)))) ==
         programOf(graph, options, reduced(first))));
  checkFails(first.include(calibrateOn(graph, seededCalls({1}))), "depend on the order");
}

TEST_CASE("statistics of another model, and damaged ones, are refused") {
  const Statistics statistics = calibrateOn(convolutional(), seededCalls({0}));
  must(statistics.checkDescribes(convolutional()));
  checkFails(statistics.checkDescribes(perceptron()), "another model");
  const auto normed = [](unsigned seed) {
    return networkOf({2, 4}, {{"g", normalTensor({4}, seed)}},
                     R"({"name": "y", "op": "aten.layer_norm", "args": ["x", [4], "g"]})");
  };
  checkFails(calibrateOn(normed(1), {inputsFor(normed(1), 1)}).checkDescribes(normed(2)),
             "another model");

  TempFolder folder;
  const std::vector<NamedTensor> arrays =
      must(readTensors(folder.write("s.npz", bytesOf(statistics))));
  for (size_t i = 0; i < arrays.size(); ++i) {
    INFO(arrays[i].name);
    std::vector<NamedTensor> cut = arrays;
    cut[i].tensor = cut[i].tensor.rows(0, cut[i].tensor.dims[0] - 1);
    must(writeNpz(folder.path("cut.npz"), cut));
    const Result<Statistics> read = readStatistics(folder.path("cut.npz"));
    CHECK_FALSE((read.ok() && read->checkDescribes(convolutional()).ok()));
  }
}
