#include "q8c/compiler/compile.h"

#include "compiler/extension_checks.h"
#include "compiler/files/graph_file.h"
#include "compiler/evaluation/model_digest.h"
#include "compiler/pipeline.h"
#include "quantizer/recipe/recipe_json.h"
#include "importers/data/calls/data_set.h"
#include "passes/passes.h"
#include "q8c/ir/verifier.h"
#include "support/default_arithmetic.h"
#include "runtime/api/program_access.h"

namespace q8c {
namespace {

Result<PipelineOptions> toPipelineOptions(const CompileOptions& given) {
  Q8C_TRY(checkExtensions(given.extensions));
  PipelineOptions options{.backend = {given.backend}, .threads = std::max(given.threads, 1)};
  options.extend(given.extensions);
  if (!given.recipe.empty())
    options.quantization.recipe = Q8C_TRY(parseRecipe(given.recipe).within("the recipe"));
  return options;
}

Result<Statistics> calibrateOn(const Graph& graph, std::span<const Call> calls,
                               const PipelineOptions& options) {
  if (calls.empty() || isQuantized(graph)) return Statistics();
  return calibrate(graph, options.evaluator(), options.quantization, [&](auto visit) -> Status {
    for (size_t i = 0; i < calls.size(); ++i)
      Q8C_TRY(visit(calls[i]).within(fmt::format("calibration call {}", i)));
    return {};
  });
}

}  // namespace

Result<Compilation> Compilation::create(const Graph& model, const std::vector<Call>& calibration,
                                        const CompileOptions& options) {
  const DefaultArithmetic arithmetic;
  const PipelineOptions pipeline = Q8C_TRY(toPipelineOptions(options));
  Q8C_TRY(verify(model));
  Graph graph = model.clone();
  adoptOrphans(graph);
  Q8C_TRY(runFloatPipeline(graph));
  Floats digest = isOwnFormat(*Q8C_TRY(makeBackend(pipeline.backend)))
                      ? digestOf(graph, pipeline.evaluator())
                      : Floats();
  Q8C_TRY(runAddedPasses(graph, Pass::Stage::Float, pipeline));
  Q8C_TRY(checkCompilable(graph, pipeline));
  const Statistics statistics = Q8C_TRY(calibrateOn(graph, calibration, pipeline));
  Compiled compiled = Q8C_TRY(runPipeline(std::move(graph), pipeline, statistics));
  compiled.listing.modelDigest = std::move(digest);
  return Compilation(std::make_shared<Compiled>(std::move(compiled)));
}

const Graph& Compilation::graph() const { return compiled_->graph; }

const std::string& Compilation::report() const { return compiled_->listing.report; }

Status Compilation::save(const std::string& path) const {
  Q8C_TRY(compiled_->write(path));
  return {};
}

Result<Program> Compilation::program() const {
  return detail::ProgramAccess::wrap(Q8C_TRY(compiled_->toExecutable()));
}

Result<std::vector<Call>> readCalls(const std::string& path, const Signature& signature) {
  return Q8C_TRY(DataSet::open(path, {})).firstCalls(signature, SIZE_MAX);
}

Status applyPasses(Graph& graph, llvm::ArrayRef<std::string> names, const CompileOptions& options) {
  const DefaultArithmetic arithmetic;
  const PipelineOptions pipeline = Q8C_TRY(toPipelineOptions(options));
  Q8C_TRY(verify(graph));
  return runPasses(graph, names, {*Q8C_TRY(makeBackend(pipeline.backend)), pipeline.evaluator()},
                   pipeline.passes);
}

Result<Call> runGraph(const Graph& graph, const Call& inputs) {
  Q8C_TRY(verify(graph));
  return Q8C_TRY(CpuEvaluator().prepare(graph))->run(inputs, {});
}

Status saveGraph(const Graph& graph, const std::string& path) {
  return writeGraph(graph, path, [](const std::string& /*weights*/) { return Status(); });
}

}  // namespace q8c
