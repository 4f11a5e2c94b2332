#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "importers/data/formats/tensor_files.h"
#include "quantizer/calibration/ranges.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

ValueRange observedRange(const std::vector<Tensor>& batches, const QuantSpec& spec) {
  Graph graph;
  const Node& input = *graph.addInput("x", {});
  Statistics statistics;
  for (const Tensor& batch : batches)
    statistics.observe(input, batch, {.movingAverage = true, .pt2eHistogram = true});
  return statistics.of(input) ? must(chooseRange(statistics.of(input), spec)) : ValueRange();
}

double squaredError(const Tensor& tensor, ValueRange range) {
  const QuantizeOp op = chooseQuantization(range, {.eps = 0x1p-48F});
  double sum = 0;
  for (const float x : tensor.values<float>())
    sum += std::pow(x - static_cast<float>(op.apply(x) - op.zeroPoint) * op.scale, 2);
  return sum;
}

/// Evenly spread in probability, with Laplace's tails.
Tensor heavyTailed(float size) {
  constexpr int kCount = 200000;
  Floats values;
  for (int i = 1; i <= kCount; ++i)
    values.push_back(size * std::log(static_cast<float>(i) / kCount) * (i % 2 == 0 ? 1.0F : -1.0F));
  return Tensor::fromValues({kCount}, values);
}

}  // namespace

TEST_CASE("the histogram clips tails where that lowers the error, at any magnitude") {
  const Tensor values = heavyTailed(GENERATE(1e-9F, 1.0F, 3e9F));
  const ValueRange whole = observedRange({values}, {});
  const ValueRange best = observedRange({values}, {.observer = "histogram", .eps = 0x1p-48F});
  CHECK(squaredError(values, best) < 0.9 * squaredError(values, whole));
  for (const float factor : {0.8F, 1.25F}) {
    CHECK(squaredError(values, best) <
          squaredError(values, {best.min * factor, best.max * factor}));
  }
}

TEST_CASE("a percentile leaves out its share at each end") {
  const ValueRange range =
      observedRange({heavyTailed(1)}, {.observer = "percentile", .percentile = 99});
  CHECK(std::abs(range.max / std::log(100.0) - 1) < 0.02);
  CHECK(std::abs(range.min / std::log(100.0) + 1) < 0.02);
}

TEST_CASE("a moving average starts at the first batch and moves by a hundredth") {
  const ValueRange range = observedRange(
      {Tensor::fromValues({2}, Floats{-1, 2}), Tensor::fromValues({2}, Floats{-101, 52})},
      {.observer = "moving_average"});
  CHECK(Floats{range.min, range.max} == Floats{-2, 2.5});
}

TEST_CASE("observers choose what PT2E's choose") {
  std::map<std::string, Tensor> batches;
  for (const auto& [name, tensor] :
       must(readTensors(sourcePath("tests/data/observers/batches.npz")))) {
    batches[name] = tensor;
  }
  const auto cases = nlohmann::json::parse(readFile(sourcePath("tests/data/observers/cases.json")));
  REQUIRE(cases.size() > 100);
  for (const nlohmann::json& recorded : cases) {
    INFO(recorded["name"].get<std::string>());
    QuantSpec spec{recorded["quant_min"], recorded["quant_max"], recorded["symmetric"]};
    spec.eps = recorded["eps"];
    if (recorded["observer"] == "histogram") spec.observer = "pt2e_histogram";

    std::vector<Tensor> seen;
    for (const nlohmann::json& name : recorded["batches"])
      seen.push_back(batches.at(name.get<std::string>()));
    std::vector<ValueRange> ranges{observedRange(seen, spec)};
    if (recorded["observer"] == "per_channel_min_max") {
      ranges = rangesOfConstant(seen[0], 0);
      for (const Tensor& batch : seen) {
        for (size_t i = 0; i < ranges.size(); ++i) ranges[i].include(rangesOfConstant(batch, 0)[i]);
      }
    }
    Floats scales;
    Ints zeroPoints;
    for (const ValueRange& range : ranges) {
      scales.push_back(chooseQuantization(range, spec).scale);
      zeroPoints.push_back(chooseQuantization(range, spec).zeroPoint);
    }
    CHECK(scales == recorded["scales"].get<Floats>());
    CHECK(zeroPoints == recorded["zero_points"].get<Ints>());
  }
}

TEST_CASE("an infinity or a NaN is noticed wherever it lies") {
  const std::string kind = GENERATE(from_range(enumNames(ObserverKind{})));
  const float poison = GENERATE(NAN, INFINITY, -INFINITY);
  const int position = GENERATE(0, 40, 99);
  Tensor tensor = randomTensor(DType::Float32, {100}, 1);
  tensor.mutableValues<float>()[position] = poison;
  CHECK_FALSE(observedRange({tensor, randomTensor(DType::Float32, {100}, 2)}, {.observer = kind})
                  .isBounded());
}

TEST_CASE("quantizing multiplies by the reciprocal and rounds ties to even") {
  const QuantizeOp halves{.scale = 2, .zeroPoint = 1};
  CHECK(halves.apply(1) == 1);
  CHECK(halves.apply(3) == 3);
  CHECK(halves.apply(1e30F) == 127);
  CHECK(halves.apply(-INFINITY) == -128);
  // 91.5 / 61 is a tie, but 91.5 * (1 / 61) falls just short of it.
  CHECK(QuantizeOp{.scale = 61}.apply(91.5F) == 1);
}
