#include "compiler/search/trials.h"

#include <llvm/ADT/STLExtras.h>

#include "compiler/evaluation/latency.h"

namespace q8c {
namespace {

// A classifier whose centred logits have 20 dB agrees with float on about 97% of its answers.
constexpr Bars kBarsOfSamples{20, 12, 12, 3};
// Probes are not centred, as they are too few and too alike.
constexpr Bars kBarsOfProbes{15, 10, 0};
constexpr Bars kBarsOfRandom{8, 0, 12};

// In MACs: a few seconds of float for the samples, and a fraction of that for each probe.
constexpr double kSampleBudget = 1.5e11;
constexpr double kProbeBudget = 2e10;
constexpr size_t kFewestCalls = 3;
constexpr size_t kCallsOfProbe = 3;

Result<Bindings> bindingsOf(const Graph& graph, const Call& call) {
  return graph.signature().bind(std::vector<TensorView>(call.begin(), call.end()));
}

/// Starts at `first` along the first axis, and cuts each axis short or repeats it.
Tensor resized(const Tensor& tensor, const Dims& dims, int64_t first = 0) {
  if (dims == tensor.dims) return tensor;
  Tensor result(tensor.dtype, dims);
  const size_t width = byteWidth(tensor.dtype);
  for (int64_t i = 0; i < result.elements(); ++i) {
    int64_t source = 0;
    for (int64_t axis = dims.rank() - 1, rest = i, stride = 1; axis >= 0; --axis) {
      source += (rest % dims[axis] + (axis == 0 ? first : 0)) % tensor.dims[axis] * stride;
      rest /= dims[axis];
      stride *= tensor.dims[axis];
    }
    std::copy_n(static_cast<const std::byte*>(tensor.data) + source * width, width,
                static_cast<std::byte*>(result.mutableData()) + i * width);
  }
  return result;
}

/// The call with another value for a symbol, if the export allows that.
std::optional<Call> withSize(const Graph& graph, const Call& call, const Symbol& symbol,
                             int64_t size, int64_t first = 0) {
  Bindings sizes = bindingsOf(graph, call).take();
  if (std::exchange(sizes[symbol.name], size) == size) return std::nullopt;
  Call other;
  for (const auto& [input, tensor] : llvm::zip(graph.inputs(), call)) {
    const TensorType type = input->type().bind(sizes);
    if (!type.check().ok() || tensor.elements() == 0) return std::nullopt;
    other.push_back(resized(tensor, type.exampleDims(), first));
  }
  return bindingsOf(graph, other).ok() ? std::optional(other) : std::nullopt;
}

/// Whether it counts samples, to judge by where it stands.
bool looksLikeBatch(const Graph& graph, const Symbol& symbol) {
  return llvm::all_of(graph.inputs(), [&](const Node* input) {
    return input->rank() > 1 && input->shape()[0] == Size(symbol) &&
           llvm::count(input->shape(), Size(symbol)) == 1;
  });
}

/// Weighing errors holds all of a call's values at once.
std::vector<Call> inSmallBatches(const Graph& graph, const Call& call) {
  constexpr double kMostElements = 3e7;
  const auto batch =
      llvm::find_if(graph.symbols, [&](const Symbol& each) { return looksLikeBatch(graph, each); });
  const double excess = workOf(graph, call).elements / kMostElements;
  if (batch == graph.symbols.end() || excess <= 1) return {call};
  const int64_t rows = call[0].dims[0];
  const int64_t size =
      std::max({static_cast<int64_t>(static_cast<double>(rows) / excess), batch->min, int64_t{1}});
  std::vector<Call> parts;
  for (int64_t first = 0; first + size <= rows; first += size) {
    std::optional<Call> part = withSize(graph, call, *batch, size, first);
    if (!part) return {call};
    parts.push_back(std::move(*part));
  }
  return parts;
}

std::vector<MethodCall> affordable(const Module& model, const std::vector<MethodCall>& samples) {
  const size_t methods = model.functions.size();
  std::vector<double> spent(methods);
  std::vector<size_t> counts(methods);
  std::vector<MethodCall> kept;
  const bool isStateful = hasState(model);
  for (const auto& [method, whole] : samples) {
    const Graph& graph = model.functions[method].graph;
    for (Call& call : isStateful ? std::vector<Call>{whole} : inSmallBatches(graph, whole)) {
      spent[method] += workOf(graph, call).time();
      if (++counts[method] <= kFewestCalls || spent[method] <= kSampleBudget)
        kept.push_back({method, std::move(call)});
    }
  }
  return kept;
}

/// Makes a probe of the first calls that `change` applies to.
void addProbe(const Module& model, std::string name, std::vector<Trial>& trials,
              FunctionRef<std::optional<Call>(const MethodCall& call)> change) {
  Trial probe{std::move(name), {}, kBarsOfProbes};
  double spent = 0;
  for (const MethodCall& call : trials[0].calls) {
    std::optional<Call> changed = change(call);
    if (!changed) continue;
    spent += workOf(model.functions[call.method].graph, *changed).time();
    if (spent > (probe.calls.empty() ? kSampleBudget : kProbeBudget)) break;
    probe.calls.push_back({call.method, std::move(*changed)});
    if (probe.calls.size() == kCallsOfProbe) break;
  }
  if (!probe.calls.empty()) trials.push_back(std::move(probe));
}

void addProbesOfSize(const Module& model, size_t method, const Symbol& symbol,
                     std::vector<Trial>& trials) {
  const Graph& graph = model.functions[method].graph;
  Size::Range seen{kUnbounded, 0};
  for (const MethodCall& call : trials[0].calls) {
    if (call.method != method) continue;
    const int64_t size = bindingsOf(graph, call.inputs).take()[symbol.name];
    seen = {std::min(seen.min, size), std::max(seen.max, size)};
  }
  const int64_t least = std::max<int64_t>(symbol.min, 1);
  const std::pair<const char*, int64_t> sizes[] = {
      {"the shortest inputs", least},
      {"shorter inputs", std::max(seen.min / 4, least)},
      {"longer inputs", std::min(2 * seen.max, symbol.max)}};
  int64_t previous = 0;
  for (const auto& entry : sizes) {
    const int64_t size = entry.second;
    if (std::exchange(previous, size) == size || (size >= seen.min && size <= seen.max)) continue;
    addProbe(model, entry.first, trials, [&](const MethodCall& call) {
      return call.method == method ? withSize(graph, call.inputs, symbol, size) : std::nullopt;
    });
  }
}

/// A mask that hides nothing is all ones, or as booleans either value throughout.
bool isIdleMask(const Tensor& tensor) {
  constexpr int64_t kShortest = 4;
  if (tensor.dims.rank() == 0 || tensor.dims.back() < kShortest || tensor.elements() == 0)
    return false;
  const double first = tensor.dtype == DType::Bool ? tensor.valueAt(0) : 1;
  for (int64_t i = 0; i < tensor.elements(); ++i) {
    if (tensor.valueAt(i) != first) return false;
  }
  return true;
}

std::optional<Call> withPadding(const MethodCall& call) {
  Call padded = call.inputs;
  for (Tensor& input : padded) {
    if (!isIdleMask(input)) continue;
    input = Tensor::copyOf(input);
    const int64_t length = input.dims.back();
    withStorageType(input.dtype, [&]<class T>(T) {
      int64_t i = 0;
      for (T& element : input.mutableValues<T>()) {
        if (i++ % length > length / 8) element = static_cast<T>(element == 0);
      }
    });
  }
  return llvm::any_of(call.inputs, isIdleMask) ? std::optional(padded) : std::nullopt;
}

/// Takes normal floats to the range of each channel.
void fitInto(const ValueStatistics& seen, Tensor& normal) {
  constexpr float kDeviations = 3;
  size_t i = 0;
  for (float& x : normal.mutableValues<float>()) {
    const size_t channel = i++ % seen.lows.size();
    const float share = std::clamp(x / kDeviations + 1, 0.0F, 2.0F) / 2;
    if (seen.highs[channel] - seen.lows[channel] < kInfinity)
      x = std::lerp(seen.lows[channel], seen.highs[channel], share);
  }
}

void addLongRun(const Module& model, std::vector<Trial>& trials) {
  constexpr size_t kLongest = 512;
  // Small ops cost more than their arithmetic.
  constexpr double kTimeOfNode = 1e4;
  const std::vector<MethodCall>& samples = trials[0].calls;
  Trial run{"a long run of state", {}, kBarsOfProbes, false, kCallsOfProbe};
  for (double spent = 0; run.calls.size() < kLongest && spent < kProbeBudget;) {
    const MethodCall& call = run.calls.emplace_back(samples[run.calls.size() % samples.size()]);
    const Graph& graph = model.functions[call.method].graph;
    spent += workOf(graph, call.inputs).time() +
             kTimeOfNode * static_cast<double>(graph.sourceOps.size());
  }
  if (run.calls.size() > 2 * samples.size()) trials.push_back(std::move(run));
}

}  // namespace

CallWork workOf(const Graph& graph, const Call& call) {
  const Result<Bindings> sizes = bindingsOf(graph, call);
  const auto valueOf = [&](const Size& size) {
    return static_cast<double>((sizes.ok() ? size.bind(*sizes) : size).example());
  };
  CallWork work;
  for (const Node& node : graph) {
    if (!node.op() || node.is<ReshapeOp>()) continue;
    const double elements = valueOf(elementCount(node.shape()) * node.runs);
    work.elements += elements;
    if (node.is<MatmulOp>()) work.macs += elements * valueOf(node.operand(0)->shape().back());
    if (node.is<ConvOp>())
      work.macs += elements * valueOf(elementCount(std::span(node.operand(1)->shape()).subspan(1)));
  }
  return work;
}

bool hasState(const Module& model) {
  return llvm::any_of(model.functions,
                      [](const Function& each) { return !each.graph.updates().empty(); });
}

std::vector<Trial> trialsOf(const Module& model, const std::vector<MethodCall>& samples) {
  // A model with many has them on one axis, as the parts of a cache.
  constexpr size_t kProbedSymbols = 3;
  std::vector<Trial> trials{{"the samples", affordable(model, samples), kBarsOfSamples, true}};
  if (trials[0].calls.empty()) return {};
  for (size_t method = 0; method < model.functions.size(); ++method) {
    const Graph& graph = model.functions[method].graph;
    for (const Symbol& symbol : llvm::ArrayRef(graph.symbols).take_front(kProbedSymbols)) {
      if (!symbol.dependsOnData && !looksLikeBatch(graph, symbol))
        addProbesOfSize(model, method, symbol, trials);
    }
  }
  addProbe(model, "padded inputs", trials,
           [](const MethodCall& call) { return withPadding(call); });
  if (hasState(model)) addLongRun(model, trials);
  return trials;
}

Trial trialOfRandom(const Module& model, llvm::ArrayRef<size_t> methods,
                    const std::vector<Statistics>& statistics) {
  constexpr unsigned kMostCalls = 8;
  Trial trial{"random inputs", {}, kBarsOfRandom};
  for (const size_t method : methods) {
    const Graph& graph = model.functions[method].graph;
    double spent = 0;
    for (unsigned seed = 0; seed < kMostCalls && spent < kProbeBudget / kMostCalls; ++seed) {
      Call call = exampleInputs(graph.signature(), {}, seed);
      for (auto [input, tensor] : llvm::zip(graph.inputs(), call)) {
        if (const ValueStatistics* seen = statistics[method].of(*input)) fitInto(*seen, tensor);
      }
      spent += workOf(graph, call).time();
      trial.calls.push_back({method, std::move(call)});
    }
  }
  return trial;
}

}  // namespace q8c
