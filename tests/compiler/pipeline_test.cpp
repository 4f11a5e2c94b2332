#include "compiler/cpu_evaluator.h"
#include "importers/data/formats/tensor_files.h"
#include "passes/passes.h"
#include "q8c/importers/import.h"
#include "runtime/format/q8p_reader.h"
#include "serializers/cpu/q8p_writer.h"
#include "support/checksum.h"
#include "support/memory.h"
#include "support/text.h"
#include "tests/compiler/graphs.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;
using namespace std::string_literals;

namespace {

Tensor readArray(const std::string& relative) {
  return must(readTensors(sourcePath(relative)))[0].tensor;
}

struct Spelling {
  Dims a;
  Dims b;
  std::string nodes;
};

/// y computed from a and b, of which the one named `constant` is a weight.
Graph spelledGraph(const Spelling& spelling, const std::string& constant) {
  TempFolder folder;
  std::vector<std::string> inputs;
  std::vector<NamedTensor> weights{{"bias", randomTensor(DType::Float32, {5}, 9)}};
  for (const auto& [name, dims] : {std::pair("a", spelling.a), std::pair("b", spelling.b)}) {
    if (name == constant) {
      weights.push_back({name, randomTensor(DType::Float32, dims, 7)});
    } else {
      inputs.push_back(fmt::format(R"({{"name": "{}", "shape": {}}})", name, dims.str()));
    }
  }
  must(writeNpz(folder.path("w.npz"), weights));
  return must(importModel(folder.write(
      "g.json",
      fmt::format(R"({{"inputs": [{}], "weights": "w.npz", "nodes": [{}], "outputs": ["y"]}})",
                  joinWithCommas(inputs), spelling.nodes))));
}

}  // namespace

TEST_CASE("every spelling of a matmul runs in int8") {
  const std::string matmul = R"({"name": "y", "op": "aten.matmul", "args": ["a", "b"]})";
  const std::vector<Spelling> spellings{
      {{1, 4, 16, 16}, {16, 16}, matmul},
      {{7, 33}, {3, 33, 5}, matmul},
      {{2, 1, 7, 33}, {3, 33, 5}, matmul},
      {{33}, {33, 19}, matmul},
      {{19, 33}, {33}, matmul},
      {{7, 33}, {33, 5}, R"({"name": "y", "op": "aten.mm", "args": ["a", "b"]})"},
      {{2, 7, 33}, {2, 33, 5}, R"({"name": "y", "op": "aten.bmm", "args": ["a", "b"]})"},
      {{2, 7, 33}, {5, 33}, R"({"name": "y", "op": "aten.linear", "args": ["a", "b", "bias"]})"},
      {{7, 33}, {33, 5}, R"({"name": "y", "op": "aten.addmm", "args": ["bias", "a", "b"],
                             "kwargs": {"alpha": 0.5, "beta": 2}})"},
      {{1, 4, 16, 16}, {16, 16}, R"({"name": "v", "op": "aten.view", "args": ["a", [64, 16]]},
                                    {"name": "m", "op": "aten.mm", "args": ["v", "b"]},
                                    {"name": "y", "op": "aten.view", "args": ["m", [1, 4, 16, 16]]})"}};
  for (const Spelling& spelling : spellings) {
    for (const std::string constant : {"", "a", "b"}) {
      INFO(spelling.a.str() << spelling.b.str() << spelling.nodes << " with constant " << constant);
      const Graph graph = spelledGraph(spelling, constant);
      const Call inputs = inputsFor(graph, 1);
      const CompiledMethod compiled = compileOn(graph.clone(), inputs);
      CHECK(compiled.report.totalMacs > 0);
      CHECK(compiled.report.int8Macs == compiled.report.totalMacs);
      const double sqnr =
          sqnrDb(evaluate(graph, inputs)[0], runListing(compiled.listing, inputs)[0]);
      CHECK(sqnr > 33);
      CHECK(sqnr < 70);
    }
  }
}

TEST_CASE("archives of every torch version give PyTorch's outputs") {
  const std::string stem = "tests/data/archives/convnet_torch"s + GENERATE("2_6", "2_10", "2_14");
  const Graph graph = must(loadFloatGraph(sourcePath(stem + ".pt2")));
  const Call inputs{readArray("tests/data/archives/convnet.input.npy")};
  const Tensor expected = readArray("tests/data/archives/convnet.output.npy");
  checkClose(evaluate(graph, inputs)[0], expected, 1e-5);
  CHECK(sqnrDb(expected, runListing(compileOn(graph.clone(), inputs).listing, inputs)[0]) > 30);
}

TEST_CASE("a real network keeps its outputs, on any instruction set and thread count") {
  const Graph graph = must(loadFloatGraph(sourcePath("examples/fashion_mnist/model.pt2")));
  const Call calibration{readArray("examples/fashion_mnist/calibration.npz")};
  const Call images{readArray("examples/fashion_mnist/test_images.npz").rows(0, 9)};
  const CompiledMethod compiled = compileOn(graph.clone(), calibration);
  for (const Report::Entry& entry : compiled.report.nodes)
    CHECK(entry.precision != Precision::Float);

  const Tensor logits = runListing(compiled.listing, images)[0];
  CHECK(sqnrDb(evaluate(graph, images)[0], logits) > 25);
  checkClose(runListing(compiled.listing, images, Isa::Scalar)[0], logits, 0);
  checkClose(runListing(compiled.listing, images, bestIsa(), 3)[0], logits, 0);
  checkClose(runListing(compiled.listing, {images[0].rows(4, 1)})[0], logits.rows(4, 1), 0);

  const TempFolder folder;
  must(writeQ8p(folder.path("1.q8p"), &compiled.listing));
  const Listing onThreads = compileOn(graph.clone(), calibration, {.threads = 3}).listing;
  must(writeQ8p(folder.path("3.q8p"), &onThreads));
  CHECK((readFile(folder.path("1.q8p")) == readFile(folder.path("3.q8p"))));
  const auto loaded = must(Executable::load(folder.path("1.q8p"), {.keepsWeights = true}));
  checkClose(runListing(loaded->listing(), images)[0], logits, 0);
}

TEST_CASE("a cut or corrupted program is refused or runs, but never crashes") {
  const Graph graph = must(importModel(sourcePath("examples/matmul_add.json")));
  const Call inputs = inputsFor(graph, 1);
  Listing listing = compileOn(graph.clone(), inputs).listing;
  listing.report.clear();
  const TempFolder folder;
  must(writeQ8p(folder.path("p.q8p"), &listing));
  const std::string bytes = readFile(folder.path("p.q8p"));
  std::string messages;
  const auto runs = [&](std::string_view damaged) {
    const std::shared_ptr<std::byte> copy = allocateAligned(damaged.size());
    damaged.copy(reinterpret_cast<char*>(copy.get()), damaged.size());
    auto read = readQ8p({{reinterpret_cast<char*>(copy.get()), damaged.size()}, copy});
    if (!read.ok()) {
      messages += read.error().message;
      return false;
    }
    auto program = Executable::create(read.take()[0]);
    if (!program.ok()) return false;
    Executor session(program.take());
    return runAndCopy(session, inputs).ok();
  };
  CHECK(runs(bytes));
  for (size_t length = 0; length < bytes.size(); ++length) {
    REQUIRE_FALSE(runs(std::string_view(bytes).substr(0, length)));
  }
  size_t refused = 0;
  for (size_t position = 0; position < bytes.size(); ++position) {
    std::string damaged = bytes;
    damaged[position] ^= 0x41;
    REQUIRE_FALSE(runs(damaged));
    // Anyone can make the checksum fit, so the loader may not rely on it.
    damaged.resize(damaged.size() - sizeof(uint64_t));
    const uint64_t checksum = checksumOf(std::array{std::string_view(damaged)});
    damaged.append(reinterpret_cast<const char*>(&checksum), sizeof(checksum));
    refused += runs(damaged) ? 0 : 1;
  }
  CHECK(refused > bytes.size() / 2);
  CHECK(messages.find("but this q8c reads up to version 2; update q8c") != std::string::npos);
}

TEST_CASE("the report accounts for every source op") {
  const Graph graph = parseGraph(R"({
    "inputs": [{"name": "x", "shape": [3, 8]}, {"name": "w", "shape": [8, 4]}],
    "nodes": [{"name": "unused", "op": "aten.relu", "args": ["x"]},
              {"name": "mm", "op": "aten.mm", "args": ["x", "w"], "module": "head"},
              {"name": "relu", "op": "aten.relu", "args": ["mm"]},
              {"name": "flat", "op": "aten.view", "args": ["relu", [12]]},
              {"name": "softmax", "op": "aten.softmax", "args": ["flat", 0]}],
    "outputs": ["softmax"]})");
  const Report report = compileOn(graph.clone(), inputsFor(graph, 1)).report;
  std::vector<std::string> precisions;
  for (const Report::Entry& entry : report.nodes) precisions.push_back(nameOf(entry.precision));
  CHECK(joinWithCommas(precisions) == "none, int8, int8, none, float");
  CHECK(report.nodes[1].source.module == "head");
  CHECK(report.nodes[1].macs == 96);
  checkContains(report.nodes[4].reason, "no int8 softmax");
}
