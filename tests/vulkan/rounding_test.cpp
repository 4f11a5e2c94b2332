// The shaders round as the CPU does, however the device's own floats round.

#include <cfenv>
#include <cmath>
#include <map>
#include <random>

#include "tests/vulkan/comparison.h"

namespace q8c::testing {
namespace {

/// A software driver computes on threads that it starts here, and they inherit the mode. A GPU
/// keeps its own, so it needs only one run.
std::shared_ptr<vulkan::Device> deviceInEachMode() {
  if (!sharedDevice()->isSoftware) return sharedDevice();
  const int mode = GENERATE(FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD);
  if (mode == FE_TONEAREST) return sharedDevice();
  // Never destroyed, like the shared ones.
  static auto& devices = *new std::map<int, std::shared_ptr<vulkan::Device>>;
  if (!devices.contains(mode)) {
    REQUIRE(std::fesetround(mode) == 0);
    devices[mode] = openDevice();
    std::fesetround(FE_TONEAREST);
  }
  return devices[mode];
}

/// A float with that exponent and any digits.
float anyFloat(std::mt19937& random, int exponent) {
  return std::ldexp(1 + static_cast<float>(random() >> 9U) * 0x1p-23F, exponent);
}

int anyBetween(std::mt19937& random, int least, int most) {
  return least + static_cast<int>(random() % (most - least + 1));
}

Tensor everyLevel(const Dims& dims) {
  Tensor all(DType::Int8, dims);
  for (int i = 0; i < 256; ++i) all.mutableValues<int8_t>()[i] = static_cast<int8_t>(i);
  return all;
}

TEST_CASE("a result is rounded once, as by a fused multiply-add") {
  // The sums are the levels, so each channel is level * multiplier + bias for a pair of its own.
  constexpr int64_t kChannels = 4096;
  std::mt19937 random(0);
  const DType result = GENERATE(DType::Int8, DType::Float32);
  Q8Params params{.bScales = {}, .dtype = result};
  Floats biases;
  for (int i = 0; i < kChannels; ++i) {
    const int exponent = isFloat(result) ? anyBetween(random, -126, 127) : -1;
    const float multiplier = params.bScales.emplace_back(anyFloat(random, exponent));
    const float product = multiplier * static_cast<float>(anyBetween(random, -127, 127));
    const float anywhere =
        anyFloat(random, std::clamp(exponent + anyBetween(random, -45, 44), -149, 127));
    // These cancel a product, or bring it next to a tie.
    biases.push_back(!isFloat(result) ? 0.5F - product : i % 3 == 0 ? -product : anywhere);
  }
  std::ranges::copy(Floats{0, -0.0F, kInfinity, -kInfinity, NAN, 3e38F, -3e38F, 1e-44F},
                    biases.begin());
  const Tensor all = everyLevel({256, 1});
  ListingBuilder m;
  const Value y =
      m(Q8<MatmulOp>{{}, params},
        {m.input(all.type()), m.constant(Tensor::filled(DType::Int8, {1, kChannels}, 1)),
         m.constant(Tensor::fromValues({kChannels}, biases))});
  Comparison(m.finish({y}), deviceInEachMode()).check(std::vector{all});
}

TEST_CASE("sums with more digits than a float has are rounded to nearest even") {
  // Levels far from their zero points make sums of about 2^25 and 2^27.
  const Q8Params far{.aZeroPoint = 127, .bZeroPoint = -128};
  ListingBuilder m;
  std::vector<Value> outputs;
  for (const int64_t depth : {2048, 8192}) {
    const Value x = m.input({DType::Int8, {12, depth}});
    outputs.push_back(m(Q8<MatmulOp>{{true}, far}, {x, x}));
  }
  outputs.push_back(m(Q8<AdaptiveAvgPoolOp>{{}, far}, {m.input({DType::Int8, {1, 400, 400, 8}})}));
  Comparison(m.finish(outputs), deviceInEachMode()).check();
}

TEST_CASE("element-wise ops are exact on every pair of levels, from subnormals to infinities") {
  ListingBuilder m;
  const std::vector inputs{everyLevel({256, 1}), everyLevel({256})};
  const Value a = m.input(inputs[0].type());
  const Value b = m.input(inputs[1].type());
  std::vector<Value> outputs;
  // The first three pairs give many results next to a tie.
  const std::pair<float, float> scales[] = {{0.1F, 0.3F},     {0.7F, 0.05F},    {0.5F, 0.25F},
                                            {1e-21F, 3e-22F}, {3e-38F, 7e-38F}, {3e37F, 1e37F},
                                            {1e18F, 3e17F}};
  for (const auto& [aScale, bScale] : scales) {
    outputs.push_back(m(DequantizeOp{{aScale}, 7}, {a}));
    for (const BinaryFn fn : {BinaryFn::Sub, BinaryFn::Mul}) {
      for (const DType result : {DType::Int8, DType::Float32}) {
        const Q8Params params{
            .aScale = aScale, .aZeroPoint = -9, .bScales = {bScale}, .dtype = result};
        outputs.push_back(m(Q8<BinaryOp>{{fn}, params}, {a, b}));
      }
    }
  }
  Comparison(m.finish(outputs), deviceInEachMode()).check(inputs);
}

TEST_CASE("floats next to a tie are quantized as on the CPU") {
  ListingBuilder m;
  std::vector<Tensor> inputs;
  std::vector<Value> outputs;
  for (const float scale : {0.37F, 0.1F, 2e-38F, 1.1e36F}) {
    Floats numbers{3e38F, -3e38F, 1e-45F, -0.0F};
    for (int level = -130; level < 130; ++level) {
      const float tie = (static_cast<float>(level) + 0.5F) * scale;
      numbers.insert(numbers.end(),
                     {tie, std::nextafter(tie, kInfinity), std::nextafter(tie, -kInfinity)});
    }
    const Tensor& x = inputs.emplace_back(Tensor::fromValues({std::ssize(numbers)}, numbers));
    outputs.push_back(m(QuantizeOp{scale, 3}, {m.input(x.type())}));
  }
  Comparison(m.finish(outputs), deviceInEachMode()).check(inputs);
}

}  // namespace
}  // namespace q8c::testing
