// The archives of generate_programs.py and generate_quantized.py, through the whole pipeline.

#include <set>

#include "compiler/cpu_evaluator.h"
#include "importers/data/formats/tensor_files.h"
#include "ir/bodies.h"
#include "ir/json_writer.h"
#include "serializers/cpu/q8p_writer.h"
#include "support/text.h"
#include "tests/compiler/graphs.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

constexpr double kFloatTolerance = 1e-5;

std::string archivePath(const std::string& file) {
  return sourcePath("tests/data/archives/" + file);
}

Result<Graph> load(const std::string& name, const ImportOptions& options = {}) {
  return loadFloatGraph(archivePath(name + ".pt2"), options);
}

/// A call, and what PyTorch made of it.
struct Recorded {
  Call inputs;
  Call outputs;
};

/// NAME and NAME.decomposed share their calls.
std::vector<Recorded> recordedCalls(const std::string& name) {
  std::vector<Recorded> calls;
  const std::string path = archivePath(name.substr(0, name.find('.')) + ".calls.npz");
  for (const NamedTensor& array : must(readTensors(path))) {
    const size_t call = std::stoul(array.name.substr(array.name.find('/') + 1));
    calls.resize(call + 1);
    (array.name.starts_with("input") ? calls[call].inputs : calls[call].outputs)
        .push_back(array.tensor);
  }
  REQUIRE_FALSE(calls.empty());
  if (!name.starts_with("stateful")) return calls;
  // This model doubles its input in place, which is a further output.
  for (Recorded& call : calls) {
    call.outputs.push_back(Tensor::copyOf(call.inputs[0]));
    for (float& x : call.outputs.back().mutableValues<float>()) x *= 2;
  }
  return calls;
}

/// Makes the calls in order, in a new session.
void checkCalls(const std::shared_ptr<const Executable>& program,
                const std::vector<Recorded>& calls, double tolerance) {
  Executor session(program);
  for (size_t call = 0; call < calls.size(); ++call) {
    const Call outputs = must(runAndCopy(session, calls[call].inputs));
    REQUIRE(outputs.size() == calls[call].outputs.size());
    for (size_t output = 0; output < outputs.size(); ++output) {
      CAPTURE(call, output);
      const Tensor& expected = calls[call].outputs[output];
      checkClose(outputs[output], expected, isFloat(expected.dtype) ? tolerance : 0);
    }
  }
}

CompiledMethod compileWith(const Graph& graph, const std::vector<Recorded>& calibration) {
  std::vector<Call> calls;
  calls.reserve(calibration.size());
  for (const Recorded& call : calibration) calls.push_back(call.inputs);
  return must(runPipeline(graph.clone(), {}, calibrateOn(graph, calls)));
}

CompiledMethod compileUncalibrated(const Graph& graph) {
  return must(runPipeline(graph.clone(), {}, {}));
}

std::shared_ptr<const Executable> throughFile(const CompiledMethod& compiled) {
  const TempFolder folder;
  must(writeQ8p(folder.path("model.q8p"), &compiled.listing));
  return must(Executable::load(folder.path("model.q8p")));
}

std::vector<std::string> outputNames(const Graph& graph) {
  std::vector<std::string> names;
  for (const Node* output : graph.outputs()) names.push_back(output->name());
  return names;
}

/// The distance between neighbouring values of the first output, with room for float rounding.
double outputStep(const Graph& graph) {
  const auto* dequantize = graph.outputs()[0]->operand(0)->as<DequantizeOp>();
  REQUIRE(dequantize);
  return dequantize->scales[0] * 1.001;
}

/// Checks that each int8 product reads its operands with scales that the model states.
void checkKeepsScales(const Graph& model, const Listing& listing) {
  std::set<std::pair<float, int64_t>> stated;
  for (const Node& node : model) {
    const auto* dequantize = node.as<DequantizeOp>();
    if (!dequantize) continue;
    for (const float scale : dequantize->scales) stated.emplace(scale, dequantize->zeroPoint);
  }
  const auto checkWeights = [&](const Q8Params& params) {
    for (const float scale : params.bScales) CHECK(stated.contains({scale, params.bZeroPoint}));
  };
  const auto check = [&](const Q8Params& params) {
    checkWeights(params);
    CHECK(stated.contains({params.aScale, params.aZeroPoint}));
    CHECK((isFloat(params.dtype) || stated.contains({params.scale, params.zeroPoint})));
  };
  for (const Listing::Step& step : listing.steps) {
    INFO(step.name);
    if (const auto* op = step.op.as<Q8<ConvOp>>()) check(op->params);
    if (const auto* op = step.op.as<Q8<MatmulOp>>()) check(op->params);
    if (const auto* op = step.op.as<DynamicQ8<MatmulOp>>()) checkWeights(op->product.params);
  }
}

void checkAllProductsInt8(const Report& report) {
  CHECK(report.totalMacs > 0);
  CHECK(report.int8Macs == report.totalMacs);
}

}  // namespace

TEST_CASE("wrappers, control flow, item() and state give PyTorch's results, also through JSON") {
  const std::string name =
      GENERATE("wrappers", "branches", "branches.decomposed", "gate", "items", "items.decomposed",
               "stateful", "stateful.decomposed", "pipeline");
  INFO(name);
  const Graph graph = must(load(name));
  CHECK(graph.warnings.empty());
  checkCalls(must(toExecutable(graph)), recordedCalls(name), kFloatTolerance);
  checkCalls(must(toExecutable(parseGraph(toJson(graph).text))), recordedCalls(name),
             kFloatTolerance);
}

TEST_CASE("they compile too, and their integers stay exact") {
  const std::string name = GENERATE("wrappers", "branches", "branches.decomposed", "items",
                                    "items.decomposed", "stateful", "stateful.decomposed");
  INFO(name);
  const std::vector<Recorded> calls = recordedCalls(name);
  Executor session(throughFile(compileWith(must(load(name)), calls)));
  for (size_t call = 0; call < calls.size(); ++call) {
    const Call outputs = must(runAndCopy(session, calls[call].inputs));
    for (size_t output = 0; output < outputs.size(); ++output) {
      CAPTURE(call, output);
      const Tensor& expected = calls[call].outputs.at(output);
      if (isFloat(expected.dtype)) {
        CHECK(sqnrDb(expected, outputs[output]) > 25);
      } else {
        checkClose(outputs[output], expected, 0);
      }
    }
  }
}

TEST_CASE("ops keep their modules within wrappers, and those that PyTorch added have none") {
  std::set<std::string> modules;
  const Graph graph = must(load("wrappers"));
  for (const SourceOp& op : graph.sourceOps) modules.insert(op.module);
  CHECK(modules == std::set<std::string>{"", "layer"});
}

TEST_CASE("a branch that is not taken does not widen the ranges of calibration") {
  const std::vector<Recorded> calls = recordedCalls("gate");
  const CompiledMethod compiled = compileWith(must(load("gate")), calls);
  checkAllProductsInt8(compiled.report);
  for (const Recorded& call : calls) {
    CHECK(sqnrDb(call.outputs[0], runListing(compiled.listing, call.inputs)[0]) > 30);
  }
}

TEST_CASE("a branch that is taken still fails on a bad index") {
  Executor session(must(toExecutable(must(load("branches")))));
  const Call inputs{Tensor::filled(DType::Float32, {2, 3}, 1),
                    Tensor::filled(DType::Int64, {2}, 9)};
  checkFails(runAndCopy(session, inputs), "index 8");
}

TEST_CASE("each session has state of its own") {
  const std::string name = GENERATE("stateful", "stateful.decomposed");
  const Graph graph = must(load(name));
  CHECK(graph.updates().size() == 4);
  checkContains(toJson(graph).text, "\"update\"");
  const std::shared_ptr<const Executable> program = must(toExecutable(graph));
  for (int session = 0; session < 2; ++session)
    checkCalls(program, recordedCalls(name), kFloatTolerance);
}

TEST_CASE("floats of other widths become float32, with a warning for each") {
  // PyTorch's results are rounded to the 8 bits of bfloat16.
  constexpr double kBfloat16Tolerance = 0.03;
  const Graph graph = must(load("precisions"));
  CHECK(graph.warnings.size() == 3);
  for (const char* type : {" float16", " bfloat16", " float64"}) {
    checkContains(joinWithCommas(graph.warnings), type);
  }
  checkCalls(must(toExecutable(graph)), recordedCalls("precisions"), kBfloat16Tolerance);

  const Graph autocast = must(load("autocast"));
  checkContains(joinWithCommas(autocast.warnings), "bfloat16");
  checkCalls(must(toExecutable(autocast)), recordedCalls("autocast"), kBfloat16Tolerance);
}

TEST_CASE("a loop runs to its end, and an item() is a size") {
  const Graph loop = must(load("loop"));
  const Tensor zeros = Tensor::filled(kFloat, loop.inputs()[0]->type().exampleDims(), 0);
  CHECK(evaluate(loop, {zeros})[0].valueAt(0) ==
        std::ceil(9.0 / static_cast<double>(zeros.elements())));
  const Call ones = evaluate(must(load("data_dependent")),
                             {Tensor::filled(kFloat, {3}, 0), Tensor::fromValues({}, Ints{5})});
  CHECK(valuesOf(ones[0]) == std::vector<double>(5, 1));
}

TEST_CASE("--outputs cuts off a size that depends on the data, with its assertions") {
  CHECK(hasControl(must(load("detector"))));
  CHECK_FALSE(hasControl(must(load("detector", {.outputs = {"boxes"}}))));
}

TEST_CASE("--outputs takes an output, a module or a node, before any later write") {
  const std::vector<std::string> names{"boxes", "head", "linear_1", "body", "body.0"};
  const Graph graph = must(load("detector", {.outputs = names}));
  CHECK(outputNames(graph) == names);
  const Call results = evaluate(graph, inputsFor(graph, 0));
  const auto mapped = [&](const Op& op, const Tensor& x) {
    return must(CpuEvaluator().evaluate(op, {x}));
  };

  // The model goes on with head.sigmoid_() * 2, and with an in-place ReLU within the body.
  const Tensor scores = mapped(UnaryOp{UnaryFn::Sigmoid}, results[1]);
  checkClose(results[0], must(CpuEvaluator().evaluate(BinaryOp{BinaryFn::Add}, {scores, scores})),
             kFloatTolerance);
  checkClose(results[2], results[1], 0);
  checkClose(results[3], mapped(ClampOp{.min = 0}, results[4]), 0);
  CHECK(valuesOf(results[3]) != valuesOf(results[4]));
}

TEST_CASE("--outputs suggests names, a dataclass's fields among them") {
  checkFails(load("detector", {.outputs = {"haed"}}), "did you mean 'head'");
  checkFails(load("detector", {.outputs = {"scores.bets"}}), "did you mean 'scores.best'");
  checkFails(load("detector", {.outputs = {"masks"}}), "no output, node or module 'masks'");
}

TEST_CASE("--outputs cuts models with state and with branches") {
  std::vector<Recorded> calls = recordedCalls("stateful");
  for (Recorded& call : calls) call.outputs = {call.outputs[2], call.outputs.back()};
  checkCalls(must(toExecutable(must(load("stateful", {.outputs = {"sub"}})))), calls,
             kFloatTolerance);

  calls = recordedCalls("branches");
  for (Recorded& call : calls) call.outputs.pop_back();
  const Graph graph = must(load("branches", {.outputs = {"cond"}}));
  CHECK(outputNames(graph) == std::vector<std::string>{"cond.0", "cond.1"});
  checkCalls(must(toExecutable(graph)), calls, kFloatTolerance);
}

TEST_CASE("--shape fixes a size in every input that shares it") {
  const Graph graph = must(load("branches", {.shapes = {{"ids", {3}}}}));
  CHECK(graph.symbols.empty());
  CHECK(graph.inputs()[0]->type().str() == "float32[3, 3]");
  const std::vector<Recorded> calls = recordedCalls("branches");
  checkCalls(must(toExecutable(graph)), {calls[1], calls[2]}, kFloatTolerance);

  checkFails(load("branches", {.shapes = {{"ids", {9}}}}), "to 8");
  checkFails(load("branches", {.shapes = {{"id", {3}}}}), "did you mean 'ids'");
  checkFails(load("branches", {.shapes = {{"ids", {3}}, {"x", {2, 3}}}}), "`shape`");
}

TEST_CASE("a write reaches a tensor through its views, and not through its conversions") {
  checkCalls(must(toExecutable(must(load("conversions")))), recordedCalls("conversions"),
             kFloatTolerance);
}

TEST_CASE("strides and storage offsets follow the dynamic sizes") {
  checkCalls(must(toExecutable(must(load("strided")))), recordedCalls("strided"), kFloatTolerance);
}

TEST_CASE("sizes that break what the export assumed are refused") {
  const std::string name = GENERATE("guarded", "guarded.decomposed", "guarded.asserted");
  INFO(name);
  const Graph graph = must(load(name));
  CHECK(graph.warnings.empty());
  const std::vector<Recorded> calls = recordedCalls(name);
  const auto programs = {must(toExecutable(graph)),
                         must(toExecutable(parseGraph(toJson(graph, "").text))),
                         throughFile(compileWith(graph, calls))};
  checkCalls(*programs.begin(), calls, kFloatTolerance);
  for (const auto& program : programs) {
    Executor session(program);
    const auto run = [&](int64_t n, int64_t m) {
      return runAndCopy(session, Call{randomTensor(DType::Float32, {1, n}, 0),
                                      randomTensor(DType::Float32, {m}, 1)});
    };
    CHECK(run(10, 9).ok());
    checkFails(run(11, 3),
               "input 'x' has shape [1, 11], but the model was exported for sizes with x.shape[1] "
               "% 2 == 0");
    checkFails(run(10, 10), "input 'y' has shape [10]");
    checkFails(run(14, 3), "export it again");
  }
}

TEST_CASE("--shape checks the conditions, and keeps those that are still open") {
  checkFails(load("guarded", {.shapes = {{"x", {2, 11}}}}), "x.shape[1] % 2 == 0");
  checkFails(load("guarded", {.shapes = {{"y", {11}}}}), "fix its shape too");
  const Graph graph = must(load("guarded", {.shapes = {{"x", {2, 12}}}}));
  REQUIRE(graph.conditions.size() == 1);
  CHECK(graph.conditions[0].text == "x.shape[1] > y.shape[0]");
  CHECK(must(load("guarded", {.shapes = {{"x", {2, 12}}, {"y", {11}}}})).conditions.empty());
}

TEST_CASE("a split of a dynamic size must give as many pieces as in the example") {
  const Graph graph = parseGraph(R"({"symbols": {"n": {"example": 10}},
    "inputs": [{"name": "x", "shape": ["n"]}],
    "nodes": [{"name": ["a", "b", "c"], "op": "aten.split.Tensor", "args": ["x", 4]}],
    "outputs": ["c"]})");
  Executor session(must(toExecutable(graph)));
  for (int64_t n = 1; n < 16; ++n) {
    const Result<Call> result = runAndCopy(session, Call{randomTensor(DType::Float32, {n}, 0)});
    if (n > 8 && n <= 12) {
      CHECK(must(result)[0].elements() == n - 8);
    } else {
      checkFails(result, "x.shape[0] splitting into exactly 3 pieces of at most 4");
    }
  }
}

TEST_CASE("a model that PT2E quantized keeps its parameters, and its outputs within one step") {
  const std::string model = GENERATE("static", "qat", "unsigned", "affine", "dynamic");
  const std::string name = "pt2e_" + model + GENERATE("", ".decomposed");
  INFO(name);
  const Graph graph = must(load(name));
  REQUIRE(graph.warnings.size() == (model == "affine" ? 1 : 0));
  if (model == "affine") checkContains(graph.warnings[0], "zero points that differ");
  const CompiledMethod compiled = compileUncalibrated(graph);
  checkKeepsScales(must(importModel(archivePath(name + ".pt2"))), compiled.listing);
  // Dynamic quantization does not round its results.
  const double step = model == "dynamic" ? kFloatTolerance : outputStep(graph);
  checkCalls(must(toExecutable(graph)), recordedCalls(name), step);
  checkCalls(throughFile(compiled), recordedCalls(name), step);

  if (model != "affine") return checkAllProductsInt8(compiled.report);
  // No int8 product takes a zero point for each channel.
  CHECK(compiled.report.int8Macs == 0);
  checkFails(requireInt8(compiled.report, {"all"}), "compile the float model");
}

TEST_CASE("int8 archives of three versions of PyTorch give their outputs within one step") {
  const std::string name = std::string("convnet_int8_torch2_") + GENERATE("6", "10", "14");
  INFO(name);
  const auto array = [](const std::string& file) {
    return must(readTensors(archivePath(file))).at(0).tensor;
  };
  const Graph graph = must(load(name));
  const CompiledMethod compiled = compileUncalibrated(graph);
  checkAllProductsInt8(compiled.report);
  checkKeepsScales(must(importModel(archivePath(name + ".pt2"))), compiled.listing);
  checkCalls(throughFile(compiled),
             {{{array("convnet.input.npy")}, {array("convnet_int8.output.npy")}}},
             outputStep(graph));
}
