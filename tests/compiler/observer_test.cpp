#include "quantizer/observer.h"

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "importers/data/tensor_files.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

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
    if (recorded["observer"] == "histogram") spec.observer = ObserverKind::Histogram;
    if (recorded["observer"] == "per_channel_min_max") spec.channelAxis = 0;

    const std::unique_ptr<Observer> observer = makeObserver(spec);
    for (const nlohmann::json& name : recorded["batches"]) {
      observer->observe(batches.at(name.get<std::string>()));
    }
    Floats scales;
    Ints zeroPoints;
    for (const ValueRange& range : observer->ranges()) {
      scales.push_back(chooseQuantization(range, spec).scale);
      zeroPoints.push_back(chooseQuantization(range, spec).zeroPoint);
    }
    CHECK(scales == recorded["scales"].get<Floats>());
    CHECK(zeroPoints == recorded["zero_points"].get<Ints>());
  }
}

TEST_CASE("an infinity or a NaN is noticed wherever it lies") {
  const ObserverKind kind = GENERATE(ObserverKind::MinMax, ObserverKind::Histogram);
  const float poison = GENERATE(NAN, INFINITY, -INFINITY);
  const int position = GENERATE(0, 40, 99);
  Tensor tensor = randomTensor(DType::Float32, {100}, 1);
  tensor.mutableValues<float>()[position] = poison;
  const std::unique_ptr<Observer> observer = makeObserver({.observer = kind});
  observer->observe(tensor);
  observer->observe(randomTensor(DType::Float32, {100}, 2));
  CHECK_FALSE(observer->ranges()[0].isBounded());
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
