#include "compiler/evaluation/float_ports.h"

#include "compiler/report/report_text.h"
#include "serializers/cpu/q8p_writer.h"
#include "tests/compiler/graphs.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

/// x goes through int8 to `y`, and on in float to `z`. Nothing reads `unused`.
Listing roundTrip() {
  const TensorType floats{DType::Float32, {4}};
  return {.symbols = {},
          .inputs = {{"x", floats}, {"unused", floats}, {"w", floats}, {"ids", {DType::Int64, {}}}},
          .constants = {},
          .steps = {{"q", QuantizeOp{0.5, -3}, {0}},
                    {"turned", SliceOp{0, 3, 4, -1}, {4}},
                    {"y", DequantizeOp{{0.25}, 2}, {5}},
                    {"kept", DequantizeOp{{0.5}, -3}, {4}},
                    {"z", BinaryOp{BinaryFn::Add}, {7, 2}}},
          .outputs = {{"y", 6}, {"kept", 7}, {"z", 8}}};
}

}  // namespace

TEST_CASE("int8 ports lose their conversions and keep the program's results") {
  Listing listing = roundTrip();
  must(useInt8Ports(listing, {"x", "unused"}, {"y", "kept"}));
  std::vector<std::string> steps;
  for (const Listing::Step& step : listing.steps) steps.push_back(step.name);
  CHECK(steps == std::vector<std::string>{"turned", "kept", "z"});

  const TempFolder folder;
  must(writeQ8p(folder.path("model.q8p"), listing));
  const auto program = must(Executable::load(folder.path("model.q8p")));
  const Signature& signature = program->signature();
  CHECK(signature.inputs[0].type.dtype == DType::Int8);
  CHECK(signature.inputs[0].type.quantization == PortQuantization{0.5, -3});
  CHECK(signature.inputs[1].type.quantization == PortQuantization{1, 0});
  CHECK_FALSE(signature.inputs[2].type.quantization);
  CHECK(signature.outputs[0].type.quantization == PortQuantization{0.25, 2});
  CHECK(must(Executable::create(withFloatPorts(listing)))->signature().outputs[0].type.dtype ==
        DType::Float32);
  checkContains(reportToText({}, signature), "scale 0.25, zero point 2");

  const Tensor x = Tensor::fromValues<float>({4}, {-100, -1.3, 0.25, 100});
  const Call inputs{x, x, x, Tensor::fromValues<int64_t>({}, {7})};
  const Call expected = runListing(roundTrip(), inputs);
  const Call actual = runListing(withFloatPorts(program->listing()), inputs);
  for (size_t i = 0; i < expected.size(); ++i) checkClose(actual[i], expected[i], 0);
}

TEST_CASE("a port that cannot be int8 is refused, and the listing stays as it was") {
  Listing listing = roundTrip();
  const auto refusal = [&](const std::vector<std::string>& inputs,
                           const std::vector<std::string>& outputs) {
    const Status status = useInt8Ports(listing, inputs, outputs);
    REQUIRE_FALSE(status.ok());
    CHECK(listing.inputs[0].type.dtype == DType::Float32);
    return status.error().message;
  };
  checkContains(refusal({"x", "w"}, {}), "input 'w' cannot be int8: node 'z' reads it");
  checkContains(refusal({"ids"}, {}), "not a float");
  checkContains(refusal({"x"}, {"z"}), "output 'z' cannot be int8");
  checkContains(refusal({}, {"kep"}), "did you mean 'kept'");
  listing.outputs.push_back({"same", 0});
  checkContains(refusal({"x"}, {}), "takes it as a float");
  listing.steps.push_back({"again", QuantizeOp{2}, {0}});
  checkContains(refusal({"x"}, {}), "more than one way");
}

TEST_CASE("a program rejects a scale that means nothing") {
  Listing listing = roundTrip();
  listing.outputs[0].quantization.emplace();
  CHECK_FALSE(Executable::create(listing).ok());
  listing = roundTrip();
  must(useInt8Ports(listing, {"x"}, {}));
  listing.inputs[0].type.quantization = {0, 0};
  CHECK_FALSE(Executable::create(listing).ok());
}
