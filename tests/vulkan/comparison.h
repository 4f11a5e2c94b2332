#pragma once

#include "runtime/execution/executor.h"
#include "runtime/vulkan/device.h"
#include "tests/support/listing_builder.h"

namespace q8c::testing {

using Value = ListingBuilder::Value;

/// A device of the test's own, which $Q8C_TEST_DEVICE may choose. Without one the process ends as
/// skipped, or as failed if $Q8C_REQUIRE_VULKAN is set.
std::shared_ptr<vulkan::Device> openDevice(void (*intercept)(vulkan::Api&) = nullptr);
/// One that keeps its pipelines from test to test.
std::shared_ptr<vulkan::Device> sharedDevice(bool withDotProduct = true);

/// Each packing, for images and for matrices.
std::vector<vulkan::Layout> allLayouts();

/// With every step on the device, except those of float arithmetic.
Listing onVulkan(Listing listing);
std::vector<Tensor> seededInputs(const Listing& listing, const Bindings& sizes = {});

/// Runs a listing on the CPU and on a device, whose outputs must be equal.
class Comparison {
 public:
  explicit Comparison(const Listing& listing,
                      const std::shared_ptr<vulkan::Device>& device = sharedDevice());

  void check(const std::vector<Tensor>& inputs);
  void check(const Bindings& sizes = {}) { check(seededInputs(cpu.program().listing(), sizes)); }

  Executor cpu;
  Executor gpu;
};

/// As the pass chooses, and then with each layout for all values and with all of them mixed.
void checkInAllLayouts(const Listing& listing, const std::vector<Bindings>& sizes = {{}},
                       const std::shared_ptr<vulkan::Device>& device = sharedDevice());

}  // namespace q8c::testing
