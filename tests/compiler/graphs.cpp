#include "tests/compiler/graphs.h"

#include "compiler/driver/models.h"
#include "compiler/evaluation/output_error.h"
#include "passes/passes.h"
#include "q8c/importers/import.h"
#include "serializers/cpu/cpu_target.h"
#include "tests/support/testing.h"

namespace q8c::testing {

Call inputsFor(const Graph& graph, unsigned seed) {
  Call inputs;
  for (const Node* input : graph.inputs()) {
    inputs.push_back(randomTensor(input->dtype(), input->type().exampleDims(),
                                  100 * seed + static_cast<unsigned>(inputs.size())));
  }
  return inputs;
}

Call evaluate(const Graph& graph, const Call& inputs) {
  return must(must(CpuEvaluator(1, Isa::Scalar).prepare(graph))->run(inputs, {}));
}

Graph parseGraph(std::string_view json) {
  TempFolder folder;
  return must(importModel(folder.write("graph.json", json)));
}

void quantizeOnSeeds(Graph& graph) {
  const auto samples = [&](auto visit) -> Status {
    for (unsigned seed = 0; seed < 4; ++seed) Q8C_TRY(visit(inputsFor(graph, seed)));
    return {};
  };
  const CpuEvaluator evaluator(1, Isa::Scalar);
  QuantizeOptions options;
  options.recipe.global.set(&Settings::mode, Mode::Static)
      .set(&Settings::observer, "min_max")
      .set(&Settings::equalize, false)
      .set(&Settings::compensateRounding, false)
      .set(&Settings::correctBias, false);
  must(quantize(graph, CpuTarget(), evaluator, options,
                must(calibrate(graph, evaluator, options, samples))));
}

void runPassesOn(Graph& graph, const std::vector<std::string>& names) {
  must(runPasses(graph, names, {CpuTarget(), CpuEvaluator(1, Isa::Scalar)}));
}

Statistics calibrateOn(const Graph& graph, const std::vector<Call>& calls,
                       const PipelineOptions& options) {
  return must(calibrate(graph, CpuEvaluator(options.threads), options.quantization,
                        [&](auto visit) -> Status {
                          for (const Call& call : calls) Q8C_TRY(visit(call));
                          return {};
                        }));
}

Result<Graph> loadFloatGraph(const std::string& path, const ImportOptions& options) {
  Module model = Q8C_TRY(openFloatModel(path, options, [](const std::string& /*warning*/) {}));
  return std::move(model.functions[0].graph);
}

Result<CompiledMethod> runPipeline(Graph graph, const PipelineOptions& options,
                                   const Statistics& statistics) {
  return std::move(
      Q8C_TRY(q8c::runPipeline(Module::of(std::move(graph)), options, {statistics}))[0]);
}

Result<std::shared_ptr<const Executable>> toExecutable(const Graph& graph, Isa isa) {
  return Q8C_TRY(toExecutables(Module::of(graph.clone()), isa))[0];
}

CompiledMethod compileOn(Graph graph, const Call& inputs, const PipelineOptions& options) {
  runPassesOn(graph, floatPipeline());
  const Statistics statistics = calibrateOn(graph, {inputs}, options);
  return must(runPipeline(std::move(graph), options, statistics));
}

Call runListing(const Listing& listing, const Call& inputs, Isa isa, int threads) {
  Executor session(must(Executable::create(listing, {isa})), threads);
  return must(runAndCopy(session, inputs));
}

double sqnrDb(const Tensor& expected, const Tensor& actual) {
  REQUIRE(expected.type().str() == actual.type().str());
  OutputError error;
  error.add(expected, actual);
  return error.sqnrDb();
}

}  // namespace q8c::testing
