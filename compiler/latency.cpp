#include "compiler/latency.h"

#include <chrono>
#include <random>

namespace q8c {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMinCalls = 5;
constexpr size_t kMaxCalls = 100000;

double millisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

Result<Ints> runCountingMacs(Session& session, std::span<const TensorView> inputs) {
  const Listing& listing = session.program().listing();
  std::vector<Dims> dims;
  for (const TensorView& input : inputs) dims.push_back(input.dims);
  for (const Tensor& constant : listing.constants) dims.push_back(constant.dims);
  Ints macs;
  const auto count = [&](size_t index, const TensorView& result) {
    const Listing::Step& step = listing.steps[index];
    int64_t depth = 0;
    if (step.op.name().ends_with("conv")) depth = dims[step.operands[1]].product(1, 4);
    if (step.op.name().ends_with("matmul")) depth = dims[step.operands[0]].back();
    macs.push_back(result.elements() * depth);
    dims.push_back(result.dims);
  };
  Q8C_TRY(session.run(inputs, count));
  return macs;
}

}  // namespace

Result<Latency> measureLatency(Session& session, std::span<const Tensor> inputs,
                               const LatencyOptions& options) {
  const std::vector<TensorView> views(inputs.begin(), inputs.end());
  const std::vector<int64_t> macs = Q8C_TRY(runCountingMacs(session, views));

  std::vector<double> calls;
  std::vector<std::vector<double>> steps(options.perStep ? session.program().listing().steps.size()
                                                         : 0);
  Clock::time_point stepStart;
  const auto timeStep = [&](size_t step, const TensorView& /*result*/) {
    steps[step].push_back(millisecondsSince(stepStart));
    stepStart = Clock::now();
  };
  const Clock::time_point start = Clock::now();
  while (calls.size() < kMinCalls ||
         (calls.size() < kMaxCalls && millisecondsSince(start) < 1000 * options.seconds)) {
    const Clock::time_point callStart = stepStart = Clock::now();
    Q8C_TRY(session.run(views, options.perStep ? timeStep : Session::StepWatcher()));
    calls.push_back(millisecondsSince(callStart));
  }

  Latency latency{median(calls),
                  *std::min_element(calls.begin(), calls.end()),
                  calls.size(),
                  {},
                  options.perStep ? macs : Ints()};
  for (const std::vector<double>& times : steps) latency.stepMs.push_back(median(times));
  return latency;
}

std::vector<Tensor> exampleInputs(const Signature& signature) {
  std::mt19937 bits(0);
  std::normal_distribution<float> normal;
  std::vector<Tensor> inputs;
  for (const Port& port : signature.inputs) {
    Tensor& input = inputs.emplace_back(port.type.dtype, port.type.exampleDims());
    withStorageType(input.dtype, [&]<class T>(T) {
      for (T& element : input.mutableValues<T>()) {
        element = std::is_integral_v<T> ? static_cast<T>(bits() & 1) : static_cast<T>(normal(bits));
      }
    });
  }
  return inputs;
}

}  // namespace q8c
