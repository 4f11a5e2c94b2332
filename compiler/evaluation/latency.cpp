#include "compiler/evaluation/latency.h"

#include <random>

#include "compiler/evaluation/profile.h"

namespace q8c {
namespace {

constexpr size_t kMinCalls = 5;
constexpr size_t kMaxCalls = 100000;

}  // namespace

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

Result<Latency> measureLatency(Executor& session, std::span<const Tensor> inputs,
                               const LatencyOptions& options) {
  const std::vector<TensorView> views(inputs.begin(), inputs.end());
  Latency latency;
  const Stopwatch first;
  Q8C_TRY(session.run(views));
  latency.firstMs = first.milliseconds();
  std::optional<Profiler> profiler;
  if (options.perStep) profiler.emplace(Q8C_TRY(Profiler::create(session, views)));

  std::vector<double> calls;
  const Stopwatch total;
  while (calls.size() < kMinCalls ||
         (calls.size() < kMaxCalls && total.milliseconds() < 1000 * options.seconds)) {
    const Stopwatch ofCall;
    if (profiler) {
      Q8C_TRY(profiler->timeCall());
    } else {
      Q8C_TRY(session.run(views));
    }
    calls.push_back(ofCall.milliseconds());
  }

  latency.medianMs = median(calls);
  latency.minMs = *std::min_element(calls.begin(), calls.end());
  latency.calls = calls.size();
  if (profiler) profiler->report(latency);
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
