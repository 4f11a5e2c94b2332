#include "tests/vulkan/comparison.h"

#include <algorithm>
#include <cstring>

namespace q8c::testing {

std::shared_ptr<vulkan::Device> openDevice(void (*intercept)(vulkan::Api&)) {
  constexpr int kSkipped = 77;
  const char* wanted = std::getenv("Q8C_TEST_DEVICE");
  Result<std::shared_ptr<vulkan::Device>> device =
      vulkan::Device::open(wanted != nullptr ? wanted : "", intercept);
  if (device.ok()) return device.take();
  fmt::print(stderr, "{}\n", device.error().message);
  std::exit(std::getenv("Q8C_REQUIRE_VULKAN") != nullptr ? 1 : kSkipped);
}

std::shared_ptr<vulkan::Device> sharedDevice(bool withDotProduct) {
  // Never destroyed, as a driver's own statics may be gone by then.
  static auto* const kDevices = new std::array<std::shared_ptr<vulkan::Device>, 2>();
  std::shared_ptr<vulkan::Device>& device = (*kDevices)[withDotProduct ? 1 : 0];
  if (!device) device = openDevice();
  device->hasDotProduct = device->hasDotProduct && withDotProduct;
  return device;
}

std::vector<vulkan::Layout> allLayouts() {
  using enum vulkan::Packing;
  std::vector<vulkan::Layout> layouts;
  for (const vulkan::Roles roles : {vulkan::Roles::Image, vulkan::Roles::Matrix}) {
    for (const vulkan::Packing packing : {W4, C4, C4W1, W4C4, H4W4})
      layouts.push_back({packing, roles});
  }
  return layouts;
}

Listing onVulkan(Listing listing) {
  for (Listing::Step& step : listing.steps) step.isOnVulkan = !step.op.is<UnaryOp>();
  return listing;
}

std::vector<Tensor> seededInputs(const Listing& listing, const Bindings& sizes) {
  std::vector<Tensor> inputs;
  inputs.reserve(listing.inputs.size());
  for (const Port& port : listing.inputs)
    inputs.push_back(
        randomTensor(port.type.dtype, port.type.bind(sizes).exampleDims(), 100 + inputs.size()));
  return inputs;
}

Comparison::Comparison(const Listing& listing, const std::shared_ptr<vulkan::Device>& device)
    : cpu(must(Executable::create(listing))),
      gpu(must(Executable::create(onVulkan(listing), {.openDevice = device}))) {
  REQUIRE(gpu.program().deviceName() == device->name);
}

void Comparison::check(const std::vector<Tensor>& inputs) {
  const std::vector<TensorView> views(inputs.begin(), inputs.end());
  const std::span<const TensorView> expected = must(cpu.run(views));
  const std::span<const TensorView> actual = must(gpu.run(views));
  for (size_t output = 0; output < expected.size(); ++output) {
    CAPTURE(output);
    REQUIRE(actual[output].dims == expected[output].dims);
    // The slower check allows for the signs of zeros and the bits of NaNs.
    if (actual[output].bytes() > 0 &&
        std::memcmp(actual[output].data, expected[output].data, actual[output].bytes()) != 0)
      checkClose(actual[output], expected[output], 0);
  }
}

void checkInAllLayouts(const Listing& listing, const std::vector<Bindings>& sizes,
                       const std::shared_ptr<vulkan::Device>& device) {
  std::vector<std::vector<vulkan::Layout>> choices{{}};
  std::vector<vulkan::Layout> mixed = allLayouts();
  for (const vulkan::Layout& layout : allLayouts()) {
    choices.push_back({layout});
    std::rotate(mixed.begin(), mixed.begin() + 3, mixed.end());
    choices.push_back(mixed);
  }
  for (size_t choice = 0; choice < choices.size(); ++choice) {
    device->forcedLayouts = choices[choice];
    Comparison comparison(listing, device);
    for (size_t size = 0; size < sizes.size(); ++size) {
      CAPTURE(choice, size);
      comparison.check(sizes[size]);
    }
  }
  device->forcedLayouts.clear();
}

}  // namespace q8c::testing
