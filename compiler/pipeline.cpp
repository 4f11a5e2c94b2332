#include "compiler/pipeline.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

#include "compiler/evaluation/float_ports.h"
#include "compiler/files/output_names.h"
#include "compiler/report/report_json.h"
#include "ir/partitioner.h"
#include "passes/edge_cases.h"
#include "passes/flatten_control.h"
#include "passes/input_slices.h"
#include "passes/int8_ports.h"
#include "passes/passes.h"
#include "passes/spell_out.h"
#include "q8c/ir/verifier.h"
#include "serializers/cpu/graph_listing.h"
#include "serializers/diagnostics.h"
#include "serializers/finite_inputs.h"
#include "support/default_arithmetic.h"
#include "support/messages/option_names.h"

namespace q8c {
namespace {

std::map<std::string, FloatRange> rangesOfInputs(const Graph& graph, const Statistics& statistics) {
  std::map<std::string, FloatRange> ranges;
  for (const Node* input : graph.inputs()) {
    const ValueStatistics* seen = statistics.of(*input);
    if (seen != nullptr && seen->extremes().isBounded())
      ranges[input->name()] = {seen->extremes().min, seen->extremes().max};
  }
  return ranges;
}

/// A graph that was not made for the executor, in the forms that it runs best.
Result<Listing> listingOfForeign(const Graph& graph) {
  Graph copy = graph.clone();
  Q8C_TRY(runPasses(copy, {"fuse-caches", "fuse-attention", "write-in-place"},
                    {CpuTarget(), CpuEvaluator()}));
  return toListing(copy);
}

Listing listingOfNative(const Graph& graph, const Backend& backend) {
  if (!backend.capabilities().delegatesToVulkan) return toListing(graph);
  const Partitioning partitioning = partition(graph, backend);
  return toListing(graph, &partitioning);
}

/// Takes a graph with q/dq pairs to the ops that the back end has.
Status fuse(Graph& graph, const Backend& backend, const NodeSettings& settings,
            const PipelineOptions& options) {
  const CpuEvaluator evaluator = options.evaluator();
  const PassContext context{backend, evaluator};
  Q8C_TRY(runAddedPasses(graph, Pass::Stage::Quantized, options));
  if (!backend.capabilities().hasControlFlow) Q8C_TRY(flattenControl(graph));
  if (!backend.capabilities().hasInt16) Q8C_TRY(roundWideInFloat(graph));
  Q8C_TRY(runPasses(graph, {"fuse-q8", "split-refused", "merge-duplicates"}, context));
  if (backend.capabilities().isNative)
    Q8C_TRY(runPasses(graph, {"fuse-caches", "fuse-layers"}, context));
  if (!backend.capabilities().isNative) Q8C_TRY(spellOutEdgeCases(graph, context));
  Q8C_TRY(runPasses(graph, {"fuse-attention"}, context));
  Q8C_TRY(quantizeAfterSlicing(graph, settings.int8Inputs));
  Q8C_TRY(runAddedPasses(graph, Pass::Stage::Fused, options));
  Q8C_TRY(backend.capabilities().isNative ? runPasses(graph, {"write-in-place"}, context)
                                          : removeExecutorOps(graph, context));
  Q8C_TRY(
      spellOut(graph, context, [&](const Node& node) { return backend.wantsSpelledOut(node); }));
  const auto legalize = [&](Graph& fused, const PassContext& /*context*/) -> Status {
    if (backend.capabilities().needsFiniteInputs)
      Q8C_TRY(assertFiniteInputs(fused, settings.int8Inputs));
    return backend.legalize(fused, evaluator);
  };
  Q8C_TRY(runPass(graph, {fmt::format("legalize for {}", backend.name()), "", legalize}, context));
  return runPasses(graph, {"remove-dead-code", "merge-duplicates"}, context);
}

Status checkStatesApart(const Module& model, const Backend& backend) {
  llvm::StringSet<> states;
  for (const Function& function : model.functions) {
    for (const Node* update : function.graph.updates()) {
      if (states.insert(update->operand(0)->name()).second) continue;
      return optionError(
          "the methods share the state '{}', and with the {} back end each has its own; pass it "
          "from one to the other, or use `backend=cpu`",
          update->operand(0)->name(), backend.name());
    }
  }
  return {};
}

std::string describeClimb(const Settings& settings) {
  if (settings.reason.empty()) return "";
  const char* rung = settings.mode == Mode::Float     ? "float"
                     : settings.isWide()              ? "16-bit activations"
                     : settings.mode == Mode::Dynamic ? "scales that each call finds"
                     : settings.weightBits == 8       ? "8-bit weights"
                     : settings.evenChannels          ? "a scale for each channel"
                                                      : "the recipe's settings";
  return fmt::format("{}, as {}", rung, settings.reason);
}

/// Fills in all that follows from the method's graph.
Status describe(CompiledMethod& method, const std::string& name, const NodeSettings& settings,
                const Statistics& statistics) {
  const Backend& backend = *method.backend;
  method.partitioning = partition(method.graph, backend);
  method.report = Q8C_TRY(buildReport(method.graph, backend, method.partitioning));
  method.report.method = name;
  for (size_t i = 0; i < settings.sourceCount(); ++i)
    method.report.nodes[i].climbed = describeClimb(settings.ofSource(i));
  const auto listingOf = [&](const Graph& graph) -> Result<Listing> {
    if (backend.capabilities().isNative) return listingOfNative(graph, backend);
    return listingOfForeign(graph);
  };
  if (settings.hasInt8Ports()) {
    Graph ported = method.graph.clone();
    method.report.signature =
        Q8C_TRY(useInt8Ports(ported, settings.int8Inputs, settings.int8Outputs));
    method.listing = Q8C_TRY(listingOf(ported));
    method.listing.inputs = method.report.signature.inputs;
    for (auto [output, port] : llvm::zip(method.listing.outputs, method.report.signature.outputs))
      output.quantization = port.type.quantization;
  } else {
    method.listing = Q8C_TRY(listingOf(method.graph));
  }
  method.listing.name = name;
  method.listing.calibratedRanges = rangesOfInputs(method.graph, statistics);
  method.listing.report = reportToJson(method.report);
  return {};
}

}  // namespace

Status runFloatPipeline(Graph& graph, const Poll& poll) {
  return runPasses(graph, floatPipeline(), {CpuTarget(), CpuEvaluator(1, bestIsa(), poll)});
}

void PipelineOptions::extend(const Extensions& extensions) {
  llvm::append_range(passes, extensions.passes);
  llvm::append_range(quantization.quantizers, extensions.quantizers);
  llvm::append_range(quantization.observers, extensions.observers);
  llvm::append_range(backend.added, extensions.backends);
}

Status runAddedPasses(Graph& graph, Pass::Stage stage, const PipelineOptions& options) {
  const std::shared_ptr<const Backend> target = Q8C_TRY(makeBackend(options.backend));
  const CpuEvaluator evaluator = options.evaluator();
  for (const Pass& pass : options.passes) {
    if (pass.stage != stage) continue;
    const bool wasQuantized = isQuantized(graph);
    Q8C_TRY(runPass(graph, pass, {*target, evaluator}));
    if (stage == Pass::Stage::Float && !wasQuantized && isQuantized(graph)) {
      return makeError(
          "pass '{}' adds quantized ops, so nothing else would be quantized; give it the stage "
          "Quantized, or write a quantizer",
          pass.name);
    }
    Q8C_TRY(runPasses(graph, {"remove-dead-code"}, {*target, evaluator}));
  }
  return {};
}

Status checkCompilable(const Module& model, const PipelineOptions& options) {
  const std::shared_ptr<const Backend> backend = Q8C_TRY(makeBackend(options.backend));
  const Backend::Capabilities capabilities = backend->capabilities();
  if (options.backend.fp16 && !capabilities.usesHalf)
    return optionError("`fp16` is for the qnn back end alone; drop it, or use `backend=qnn`");
  if (model.functions.size() > 1 && !capabilities.hasMethods) {
    return optionError(
        "the {} back end writes one method, and {} with `method`, and give only its data",
        backend->name(), model.find("").error().message);
  }
  if (!options.maxShapes.empty() && !capabilities.plansMemory)
    return optionError(
        "`max_shape` is for the xnnpack back end, and the others take any size that the export "
        "does; drop it, or use `backend=xnnpack`");
  Q8C_TRY(checkMaxShapes(model, options.maxShapes));
  if (!capabilities.sharesState) Q8C_TRY(checkStatesApart(model, *backend));
  for (const auto& [name, graph] : model.functions) {
    const NodeSettings settings = Q8C_TRY(resolveSettings(graph, options.quantization));
    if (settings.hasWideNodes() && !capabilities.hasInt16) {
      return optionError(
          "the {} back end has no 16-bit activations; drop `activation_bits`, and layers that need "
          "more than int8 run in float",
          backend->name());
    }
    if (settings.hasInt8Ports() && !capabilities.hasInt8Ports) {
      return optionError(
          "the {} back end keeps the model's float inputs and outputs{}; drop `int8_inputs` and "
          "`int8_outputs`",
          backend->name(), capabilities.usesHalf ? " in half precision" : "");
    }
    Q8C_TRY(backend->check(graph));
    if (const Node* node = capabilities.hasControlFlow ? nullptr : findUnflattenable(graph)) {
      return optionError(
          "{}: the {} back end has no {}; cut the model before it with `outputs`, or use "
          "`backend=cpu`",
          describeOrigin(graph, *node), backend->name(),
          node->is<SizeOp>() ? "sizes that depend on the data"
                             : "loops but short ones of a fixed length");
    }
  }
  return {};
}

Result<std::vector<CompiledMethod>> runPipeline(Module model, const PipelineOptions& options,
                                                std::vector<Statistics> statistics) {
  Q8C_TRY(checkCompilable(model, options));
  const std::shared_ptr<const Backend> backend = Q8C_TRY(makeBackend(options.backend));
  const size_t count = model.functions.size();
  std::vector<NodeSettings> settings;
  std::vector<CalibratedGraph> floats;
  std::vector<CompiledMethod> methods;
  // `floats` points into them.
  methods.reserve(count);
  for (auto [function, seen] : llvm::zip(model.functions, statistics)) {
    settings.push_back(Q8C_TRY(resolveSettings(function.graph, options.quantization)));
    auto& rounding = methods.emplace_back(CompiledMethod{backend, {}}).rounding;
    if (options.keepsRounding)
      rounding = std::make_shared<CompiledMethod::Rounding>(
          CompiledMethod::Rounding{settings.back(), function.graph.clone()});
    if (isQuantized(function.graph)) continue;
    floats.push_back(
        {&function.graph, &seen, rounding ? &rounding->before : nullptr, &methods.back().applied});
  }
  // Equalizing never changes an input, so these still describe the inputs afterwards.
  Q8C_TRY(quantize(floats, *backend, options.evaluator(), options.quantization));
  for (size_t i = 0; i < count; ++i) {
    auto& [name, graph] = model.functions[i];
    Q8C_TRY(verify(graph).within("quantizing broke the graph"));
    if (options.keepsRounding) methods[i].rounding->after = graph.clone();
    if (backend->capabilities().plansMemory)
      methods[i].bounds = boundSymbols(graph, options.maxShapes, statistics[i].largestSizes);
    if (options.recordsActivations) methods[i].activations = findActivations(graph, statistics[i]);
    Q8C_TRY(withinMethod(fuse(graph, *backend, settings[i], options), name, count));
  }
  model.shareConstants();
  for (size_t i = 0; i < count; ++i) {
    auto& [name, graph] = model.functions[i];
    methods[i].graph = std::move(graph);
    Q8C_TRY(withinMethod(describe(methods[i], name, settings[i], statistics[i]), name, count));
  }
  return methods;
}

Result<size_t> writeProgram(std::span<const CompiledMethod> methods, const std::string& path) {
  const CompiledMethod& first = methods[0];
  if (const Status named = checkNamedAs(path, first.backend->suffix()); !named.ok())
    return optionError("{}, or compile with another `backend`", named.error().message);
  std::vector<const Listing*> listings;
  std::vector<Backend::Method> all;
  for (const CompiledMethod& method : methods) {
    listings.push_back(&method.listing);
    all.push_back({method.listing.name, &method.graph, &method.partitioning, method.bounds,
                   method.report.signature});
  }
  const DefaultArithmetic arithmetic;
  return first.backend->write(path, {first.graph, first.partitioning, listings, all});
}

Result<Executable::Methods> toExecutables(std::span<const CompiledMethod> methods) {
  std::vector<Listing> listings;
  for (const CompiledMethod& method : methods) listings.push_back(method.listing);
  return Executable::createAll(std::move(listings));
}

Result<Executable::Methods> toComparable(std::span<const CompiledMethod> methods) {
  std::vector<Listing> listings;
  for (const CompiledMethod& method : methods) listings.push_back(withFloatPorts(method.listing));
  return Executable::createAll(std::move(listings), {.device = "cpu"});
}

Result<Executable::Methods> toExecutables(const Module& model, Isa isa) {
  std::vector<Listing> listings;
  for (const auto& [name, graph] : model.functions) {
    listings.push_back(Q8C_TRY(listingOfForeign(graph)));
    listings.back().name = name;
  }
  return Executable::createAll(std::move(listings), {isa});
}

}  // namespace q8c
