// usage: vulkan_bench [DEVICE]
// Times stacks of int8 layers on a Vulkan device and on one thread of the CPU, in turns, and checks
// that both give the same bytes. Prints Markdown.

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <random>

#include "runtime/execution/executor.h"
#include "runtime/vulkan/delegate.h"

namespace q8c {
namespace {

/// A call copies in and out once for so many layers, as in a model.
constexpr int kLayers = 8;
constexpr size_t kLeastRounds = 3;
constexpr std::chrono::milliseconds kTimePerRow{500};

/// Its result has the type of its input, so that it can be stacked.
struct Layer {
  std::string name;
  Op op;
  Dims input;
  std::optional<Dims> second{};
};

/// The scale keeps the levels spread as they were, since saturated ones would hide mistakes.
Q8Params summing(int depth) {
  return {.dtype = DType::Int8, .scale = 74 * std::sqrt(static_cast<float>(depth))};
}

std::vector<Layer> allLayers() {
  const Sliding padded{.padding = {1, 1, 1, 1}};
  const Q8Params sum{.aScale = 0.71F, .bScales = {0.2917F}, .dtype = DType::Int8};
  return {
      {"3×3 convolution", Q8<ConvOp>{{padded}, summing(576)}, {1, 28, 28, 64}, {{64, 3, 3, 64}}},
      {"1×1 convolution", Q8<ConvOp>{{}, summing(256)}, {1, 28, 28, 256}, {{256, 1, 1, 256}}},
      {"3×3 depthwise", Q8<ConvOp>{{padded, 128}, summing(9)}, {1, 56, 56, 128}, {{128, 3, 3, 1}}},
      {"Linear", Q8<MatmulOp>{{true}, summing(768)}, {128, 768}, {{768, 768}}},
      {"Linear", Q8<MatmulOp>{{true}, summing(2048)}, {1, 2048}, {{2048, 2048}}},
      {"Batched matmul", Q8<MatmulOp>{{true}, summing(128)}, {12, 128, 128}, {{12, 128, 128}}},
      {"Add", Q8<BinaryOp>{{BinaryFn::Add}, sum}, {1, 56, 56, 128}, {{1, 56, 56, 128}}},
      {"3×3 average",
       Q8<AvgPoolOp>{{{{3, 3}, padded}}, {.dtype = DType::Int8, .scale = 0.83F}},
       {1, 56, 56, 128}}};
}

Tensor seededLevels(const Dims& dims, unsigned seed) {
  std::mt19937 bits(seed);
  Tensor tensor(DType::Int8, dims);
  for (int8_t& level : tensor.mutableValues<int8_t>()) level = static_cast<int8_t>(bits());
  return tensor;
}

Listing stackOf(const Layer& layer, const Tensor& input) {
  Listing listing;
  listing.inputs.push_back({"x", {input.type()}});
  ValueId last = 0;
  for (int i = 0; layer.second && i < kLayers; ++i)
    listing.constants.push_back(seededLevels(*layer.second, 1 + i));
  for (ValueId i = 0; i < kLayers; ++i) {
    std::vector<ValueId> operands{last};
    if (layer.second) operands.push_back(1 + i);
    listing.steps.push_back({fmt::format("layer{}", i), layer.op, operands, true});
    last = static_cast<ValueId>(listing.firstResult()) + i;
  }
  listing.outputs.push_back({"y", last});
  return listing;
}

Result<double> microsecondsPerLayer(Executor& session, const TensorView& input) {
  const auto start = std::chrono::steady_clock::now();
  Q8C_TRY(session.run({&input, 1}));
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  return time.count() / kLayers;
}

double medianOf(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

Status printRow(const Layer& layer, const std::string& deviceName) {
  const Tensor levels = seededLevels(layer.input, 0);
  const TensorView input = levels;
  const Listing listing = stackOf(layer, levels);
  Executor cpu(Q8C_TRY(Executable::create(listing, {.device = "cpu"})));
  Executor device(Q8C_TRY(Executable::create(listing, {.device = deviceName})));
  if (device.program().deviceName().empty()) return makeError("{}", device.program().notice());
  // The first call also compiles the shaders.
  const TensorView expected = Q8C_TRY(cpu.run({&input, 1}))[0];
  const TensorView actual = Q8C_TRY(device.run({&input, 1}))[0];
  if (std::memcmp(actual.data, expected.data, expected.bytes()) != 0)
    return makeError("the device's results differ from the CPU's");

  std::vector<double> onCpu;
  std::vector<double> onDevice;
  const auto end = std::chrono::steady_clock::now() + kTimePerRow;
  while (onCpu.size() < kLeastRounds || std::chrono::steady_clock::now() < end) {
    onCpu.push_back(Q8C_TRY(microsecondsPerLayer(cpu, input)));
    onDevice.push_back(Q8C_TRY(microsecondsPerLayer(device, input)));
  }
  fmt::print("| {} | {} | {:.0f} | {:.0f} | {:.2f} |\n", layer.name, fmt::join(layer.input, "×"),
             medianOf(onCpu), medianOf(onDevice), medianOf(onDevice) / medianOf(onCpu));
  return {};
}

Status printTable(const vulkan::Delegate& device, const std::string& wanted) {
  fmt::print("{}{}, and one CPU thread with {}. Median microseconds a layer.\n\n",
             device.deviceName(), device.isSoftware() ? ", a software driver" : "",
             nameOf(bestIsa()));
  fmt::print("| Layer | Input | CPU | Vulkan | Time over the CPU's |\n|---|---|---:|---:|---:|\n");
  for (const Layer& layer : allLayers()) Q8C_TRY(printRow(layer, wanted).within(layer.name));
  return {};
}

}  // namespace
}  // namespace q8c

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;
  const std::string wanted = argc > 1 ? argv[1] : "";
  const auto device = q8c::vulkan::Delegate::open(wanted);
  if (!device.ok()) {
    fmt::print(stderr, "Skipped, since {}\n", device.error().message);
    return kSkipped;
  }
  const q8c::Status status = q8c::printTable(**device, wanted);
  if (status.ok()) return 0;
  fmt::print(stderr, "vulkan_bench: {}\n", status.error().message);
  return 1;
}
