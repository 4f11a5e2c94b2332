// What must hold of every graph, tried on random ones.

#include <set>

#include "ir/bind_sizes.h"
#include "ir/bodies.h"
#include "ir/json_writer.h"
#include "passes/passes.h"
#include "q8c/ir/text_form.h"
#include "serializers/cpu/graph_listing.h"
#include "tests/compiler/graphs.h"
#include "tests/random/random_graph.h"
#include "tests/random/reference.h"
#include "tests/support/dice.h"
#include "tests/support/example_bindings.h"
#include "tests/support/testing.h"

namespace q8c::testing {
namespace {

constexpr unsigned kUsualSeeds = 300;

/// Shows that the properties did not hold for want of anything to check.
struct Coverage {
  std::set<std::string> ops;
  size_t outputs = 0;
  size_t tightOutputs = 0;

  void add(const Graph& graph) {
    for (const Node& node : graph) {
      if (node.op()) ops.emplace(node.op()->name());
    }
  }
  void add(const Reference& reference) {
    outputs += reference.size();
    tightOutputs += reference.countTight();
  }
};

void checkSame(const Call& actual, const Call& expected) {
  REQUIRE(actual.size() == expected.size());
  for (size_t output = 0; output < actual.size(); ++output) {
    CAPTURE(output);
    checkClose(actual[output], expected[output], 0);
  }
}

/// Each pass alone, and then in its place in the pipeline, after which the graph stays.
void checkFloatPasses(Graph& graph, const Call& inputs, const Reference& reference) {
  for (const Pass& pass : allPasses()) {
    Graph alone = graph.clone();
    runPassesOn(alone, {pass.name});
    INFO("after " << pass.name << " alone:\n" << toText(alone));
    reference.check(evaluate(alone, inputs));
  }
  for (const std::string& name : floatPipeline()) {
    runPassesOn(graph, {name});
    INFO("after " << name << ":\n" << toText(graph));
    reference.check(evaluate(graph, inputs));
  }
}

PipelineOptions anyOptions(const Graph& graph, Dice& dice) {
  PipelineOptions options;
  Recipe& recipe = options.quantization.recipe;
  if (dice.below(3) == 0) options.backend.name = dice.pick({"xnnpack", "onnx", "qnn", "vulkan"});
  if (!graph.updates().empty()) {
    recipe.global.set(&Settings::weightBits, dice.pick({0, 4}));
    return checkCompilable(Module::of(graph.clone()), options).ok() ? options : PipelineOptions();
  }
  if (dice.below(6) == 0) recipe.preset = Preset::Xnnpack;
  recipe.global
      .set(&Settings::mode, dice.pick({Mode::Auto, Mode::Static, Mode::Static, Mode::Dynamic}))
      .set(&Settings::observer, dice.pick({"histogram", "min_max"}))
      .set(&Settings::activations, dice.below(5) == 0 ? Scheme::Symmetric : Scheme::Affine)
      .set(&Settings::roundResults, dice.flip());
  return checkCompilable(Module::of(graph.clone()), options).ok() ? options : PipelineOptions();
}

/// One session meets several sizes, and gives what a program compiled for each size alone does.
void checkThreadsAndSizes(const Graph& graph, unsigned seed) {
  const Isa isa = availableIsas()[seed % availableIsas().size()];
  Executor session(must(toExecutable(graph, isa)), 2 + static_cast<int>(seed % 3));
  const int64_t example = graph.symbols[0].example;
  for (const int64_t n : {example, int64_t{1}, example + 4, example}) {
    CAPTURE(n, nameOf(isa));
    const Bindings bindings{{"n", n}};
    const Call inputs = randomInputs(graph, bindings, seed);
    const Result<Call> actual = runAndCopy(session, inputs);
    Result<Graph> fixed = bindSizes(graph, bindings);
    // A body that does not run may make no sense at these sizes.
    REQUIRE((fixed.ok() || !actual.ok() || hasControl(graph)));
    if (!actual.ok() || !fixed.ok()) continue;
    Graph single = fixed.take();
    // The session has this fusion, which sums in another order than the ops that it replaces.
    runPassesOn(single, {"fuse-caches"});
    checkSame(*actual, runListing(toListing(single), inputs, isa));
  }
}

void checkFiles(const CompiledMethod& compiled, const Call& inputs) {
  const Call expected = runListing(compiled.listing, inputs);
  checkSame(runListing(toListing(parseGraph(toJson(compiled.graph).text)), inputs), expected);
  const TempFolder folder;
  const std::string path = folder.path("program" + std::string(compiled.backend->suffix()));
  const Result<size_t> written = writeProgram({&compiled, 1}, path);
  if (!compiled.backend->capabilities().isNative) {
    // Another runtime may lack an op.
    if (!written.ok()) checkFails(written, R"(use `backend = "cpu"`)");
    return;
  }
  must(written);
  Executor session(must(Executable::load(path, {.device = "cpu"})));
  checkSame(must(runAndCopy(session, inputs)), expected);
}

void checkQuantized(Graph graph, const Call& inputs, unsigned seed, Coverage& coverage) {
  Dice dice(seed);
  const PipelineOptions options = anyOptions(graph, dice);
  CAPTURE(options.backend.name);
  const Statistics statistics = calibrateOn(graph, {inputs}, options);
  must(quantize(graph, *must(makeBackend(options.backend)), options.evaluator(),
                options.quantization, statistics));
  INFO("quantized:\n" << toText(graph));
  const Result<Reference> reference = Reference::of(graph, inputs);
  // Rounding may turn a divisor into 0.
  if (!reference.ok()) return;
  const CompiledMethod compiled = must(runPipeline(graph.clone(), options, statistics));
  INFO("fused:\n" << toText(compiled.graph));
  for (const Isa isa : availableIsas()) {
    CAPTURE(nameOf(isa));
    reference->check(runListing(compiled.listing, inputs, isa));
  }
  checkThreadsAndSizes(compiled.graph, seed);
  checkFiles(compiled, inputs);
  coverage.add(graph);
  coverage.add(compiled.graph);
  coverage.add(*reference);
}

void checkGraph(Graph graph, unsigned seed, Coverage& coverage) {
  INFO("seed " << seed << ":\n" << toText(graph));
  const Call inputs = randomInputs(graph, exampleBindings(graph.symbols), seed);
  const Result<Reference> reference = Reference::of(graph, inputs);
  if (!reference.ok()) return;
  checkFloatPasses(graph, inputs, *reference);
  checkThreadsAndSizes(graph, seed);
  coverage.add(*reference);
  checkQuantized(std::move(graph), inputs, seed, coverage);
}

TEST_CASE("passes, fusing, threads, instruction sets and sizes keep a graph's meaning") {
  static Coverage coverage;
  const unsigned end = endSeed(kUsualSeeds);
  const unsigned seed = GENERATE_COPY(range(firstSeed(), end));
  checkGraph(randomGraph(seed), seed, coverage);
  if (seed % 25 == 0) checkGraph(randomDecoder(seed), seed, coverage);
  if (seed + 1 < end || end - firstSeed() < kUsualSeeds) return;

  std::vector<std::string> missing = Op::allNames();
  std::erase_if(missing, [](const std::string& name) { return coverage.ops.contains(name); });
  CAPTURE(missing);
  CHECK(missing.empty());
  CAPTURE(coverage.outputs, coverage.tightOutputs);
  CHECK(coverage.outputs > 3 * size_t{end - firstSeed()});
  CHECK(coverage.tightOutputs > coverage.outputs * 9 / 10);
}

}  // namespace
}  // namespace q8c::testing
