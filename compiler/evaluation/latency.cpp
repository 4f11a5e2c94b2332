#include "compiler/evaluation/latency.h"

#include <cmath>
#include <random>

#include "support/messages/formatting.h"

namespace q8c {
namespace {

constexpr size_t kMinCalls = 5;
constexpr size_t kMaxCalls = 100000;

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

Result<Ints> runCountingMacs(Executor& session, std::span<const TensorView> inputs) {
  const Listing& listing = session.program().listing();
  std::vector<Dims> dims;
  for (const TensorView& input : inputs) dims.push_back(input.dims);
  for (const Tensor& constant : listing.constants) dims.push_back(constant.dims);
  Ints macs;
  const auto count = [&](size_t index, const TensorView& result) {
    const Listing::Step& step = listing.steps[index];
    int64_t depth = 0;
    if (step.op.isConvolution()) depth = dims[step.operands[1]].product(1, 4);
    if (step.op.isMatmul() || step.op.is<BlockMatmulOp>()) depth = dims[step.operands[0]].back();
    macs.push_back(result.elements() * depth);
    if (const auto* attention = step.op.as<AttentionOp>()) {
      const Dims& keys = dims[step.operands[1]];
      macs.back() = result.dims.product(0, result.dims.rank() - 1) *
                    keys[attention->scoring.matmul.product.op.columnAxis(keys.rank())] *
                    (dims[step.operands[0]].back() + result.dims.back());
    }
    dims.push_back(result.dims);
  };
  Q8C_TRY(session.run(inputs, count));
  return macs;
}

Result<std::vector<StageTime>> describeStages(Executor& session,
                                              std::span<const TensorView> inputs) {
  const Ints macs = Q8C_TRY(runCountingMacs(session, inputs));
  const std::vector<Listing::Step>& listed = session.program().listing().steps;
  std::vector<StageTime> stages;
  const auto describe = [&](std::span<const size_t> steps) {
    if (steps.empty()) return stages.push_back({"", "(operand of the next)"});
    StageTime& stage = stages.emplace_back(StageTime{listed[steps[0]].name, ""});
    for (const size_t step : steps) {
      stage.ops += fmt::format("{}{}", stage.ops.empty() ? "" : " + ", listed[step].op.name());
      stage.macs += std::llround(static_cast<double>(macs[step]) * session.shareOf(step));
    }
    if (listed[steps[0]].isOnVulkan && !session.program().deviceName().empty())
      stage.ops = fmt::format("a Vulkan partition of {}", counted(steps.size(), "step"));
  };
  Q8C_TRY(session.profile(inputs, describe));
  return stages;
}

}  // namespace

Result<Latency> measureLatency(Executor& session, std::span<const Tensor> inputs,
                               const LatencyOptions& options) {
  const std::vector<TensorView> views(inputs.begin(), inputs.end());
  Latency latency;
  const Stopwatch first;
  Q8C_TRY(session.run(views));
  latency.firstMs = first.milliseconds();
  if (options.perStep) latency.stages = Q8C_TRY(describeStages(session, views));

  std::vector<double> calls;
  std::vector<std::vector<double>> stageTimes(latency.stages.size());
  size_t stage = 0;
  Stopwatch ofStage;
  const auto timeStage = [&](std::span<const size_t> /*steps*/) {
    stageTimes[stage++].push_back(ofStage.milliseconds());
    ofStage = {};
  };
  const Stopwatch total;
  while (calls.size() < kMinCalls ||
         (calls.size() < kMaxCalls && total.milliseconds() < 1000 * options.seconds)) {
    stage = 0;
    const Stopwatch ofCall = ofStage = {};
    Q8C_TRY(options.perStep ? session.profile(views, timeStage) : session.run(views));
    calls.push_back(ofCall.milliseconds());
  }

  latency.medianMs = median(calls);
  latency.minMs = *std::min_element(calls.begin(), calls.end());
  latency.calls = calls.size();
  for (size_t i = 0; i < stageTimes.size(); ++i) {
    latency.stages[i].medianMs = median(stageTimes[i]);
    latency.stages[i].minMs = *std::min_element(stageTimes[i].begin(), stageTimes[i].end());
  }
  return latency;
}

std::vector<Tensor> exampleInputs(const Signature& signature,
                                  const std::map<std::string, FloatRange>& ranges, unsigned seed) {
  std::mt19937 bits(seed);
  std::normal_distribution<float> normal;
  std::vector<Tensor> inputs;
  for (const Port& port : signature.inputs) {
    Tensor& input = inputs.emplace_back(port.type.dtype, port.type.exampleDims());
    withStorageType(input.dtype, [&]<class T>(T) {
      for (T& element : input.mutableValues<T>()) {
        element = std::is_integral_v<T> ? static_cast<T>(bits() & 1) : static_cast<T>(normal(bits));
      }
    });
    const auto range = ranges.find(port.name);
    if (range == ranges.end() || !isFloat(input.dtype)) continue;
    for (float& x : input.mutableValues<float>())
      x = std::min(std::max(x, range->second.min), range->second.max);
  }
  return inputs;
}

}  // namespace q8c
