// What a call costs, and what happens when the device fails or is too small.

#include <dlfcn.h>

#include <thread>

#include "tests/support/forking.h"
#include "tests/vulkan/comparison.h"

namespace q8c::testing {
namespace {

/// Counts the calls of one function of a device, and can make one of them fail.
template <auto Member,
          class Function = std::remove_reference_t<decltype(std::declval<vulkan::Api>().*Member)>>
struct Spy;

template <auto Member, class... Arguments>
struct Spy<Member, VkResult (*)(Arguments...)> {
  explicit Spy(vulkan::Device& device, int failingCall = 0, VkResult result = VK_SUCCESS) {
    real = std::exchange(device.api.*Member, call);
    calls = 0;
    failing = failingCall;
    failure = result;
  }
  static VkResult call(Arguments... arguments) {
    return ++calls == failing ? failure : real(arguments...);
  }

  static inline VkResult (*real)(Arguments...) = nullptr;
  static inline int calls = 0;
  static inline int failing = 0;
  static inline VkResult failure = VK_SUCCESS;
};

/// Two partitions around a float op. The first has two outputs.
Listing twoPartitions() {
  ListingBuilder m;
  const Value x =
      m(QuantizeOp{0.01F}, {m.input({DType::Float32, {m.symbol({"n", 1, kUnbounded, 3}), 10}})});
  const Value weights = m.constant(DType::Int8, {10, 10});
  const Value y = m(Q8<MatmulOp>{{}, {.aScale = 1e-4F}}, {x, weights});
  const Value z =
      m(Q8<MatmulOp>{}, {m(QuantizeOp{0.01F}, {m(UnaryOp{UnaryFn::Abs}, {y})}), weights});
  return m.finish({z, x});
}

Status runOnce(Executor& session, int64_t rows) {
  const std::vector<Tensor> inputs = seededInputs(session.program().listing(), {{"n", rows}});
  Q8C_TRY(session.run(std::vector<TensorView>(inputs.begin(), inputs.end())));
  return {};
}

TEST_CASE("where Vulkan is required, the validation layer is watching") {
  const std::shared_ptr<vulkan::Device> device = openDevice();
  CHECK_FALSE(device->name.empty());
  if (std::getenv("Q8C_REQUIRE_VULKAN") != nullptr)
    CHECK(dlopen("libVkLayer_khronos_validation.so", RTLD_NOW | RTLD_NOLOAD) != nullptr);
}

TEST_CASE("a forked child goes on with the CPU, and gives the same bytes") {
  Comparison comparison(twoPartitions(), openDevice());
  const std::vector<Tensor> inputs = seededInputs(comparison.cpu.program().listing());
  const std::vector<TensorView> views(inputs.begin(), inputs.end());
  const std::vector<double> expected = valuesOf(must(comparison.gpu.run(views))[0]);
  CHECK(holdsInForkedChild([&] {
    const auto outputs = comparison.gpu.run(views);
    return outputs.ok() && valuesOf((*outputs)[0]) == expected &&
           comparison.gpu.program().deviceName().empty();
  }));
  comparison.check();
}

TEST_CASE("a call is one submission for each partition, and only a resize records") {
  const std::shared_ptr<vulkan::Device> device = openDevice();
  Comparison comparison(twoPartitions(), device);
  comparison.check();
  const Spy<&vulkan::Api::vkQueueSubmit> submissions(*device);
  const Spy<&vulkan::Api::vkBeginCommandBuffer> recordings(*device);
  const Spy<&vulkan::Api::vkAllocateMemory> allocations(*device);
  comparison.check();
  CHECK(submissions.calls == 2);
  CHECK(recordings.calls == 0);
  CHECK(allocations.calls == 0);
  comparison.check(Bindings{{"n", 50}});
  CHECK(recordings.calls > 0);
}

TEST_CASE("a watcher sees the result of each step") {
  Comparison comparison(twoPartitions());
  const std::vector<Tensor> inputs = seededInputs(comparison.cpu.program().listing());
  const std::vector<TensorView> views(inputs.begin(), inputs.end());
  std::vector<Tensor> expected;
  must(comparison.cpu.run(
      views, [&](size_t, const TensorView& x) { expected.push_back(Tensor::copyOf(x)); }));
  size_t seen = 0;
  must(comparison.gpu.run(views, [&](size_t step, const TensorView& x) {
    checkClose(x, expected[step], 0);
    ++seen;
  }));
  CHECK(seen == expected.size());
}

TEST_CASE("sessions on several threads share one program") {
  const auto program =
      must(Executable::create(onVulkan(twoPartitions()), {.openDevice = sharedDevice()}));
  const auto reference = must(Executable::create(twoPartitions()));
  std::atomic<int> agreeing = 0;
  std::vector<std::thread> threads(3);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      Executor gpu(program);
      Executor cpu(reference);
      for (int call = 0; call < 20; ++call) {
        const Tensor data = randomTensor(DType::Float32, {1 + call / 4, 10}, call);
        const TensorView input = data;
        const auto actual = gpu.run({&input, 1});
        const auto expected = cpu.run({&input, 1});
        if (actual.ok() && valuesOf((*actual)[0]) == valuesOf((*expected)[0])) ++agreeing;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(agreeing == 60);
}

TEST_CASE("the device's limits are kept") {
  const std::shared_ptr<vulkan::Device> device = openDevice();
  device->limits = {.bindingBytes = 1 << 20, .allocationBytes = 1 << 21, .workgroups = 11};
  Comparison comparison(twoPartitions(), device);
  comparison.check(Bindings{{"n", 2001}});
  checkFails(runOnce(comparison.gpu, 4000), "more workgroups");
  checkFails(runOnce(comparison.gpu, 30000), "binds at most 1048576");
  checkFails(runOnce(comparison.gpu, 26000), "allocates at most 2097152");
  comparison.check();
}

TEST_CASE("exhausted memory is an error at every allocation, and the session recovers") {
  const std::shared_ptr<vulkan::Device> device = openDevice();
  Spy<&vulkan::Api::vkAllocateMemory> allocations(*device, 1, VK_ERROR_OUT_OF_DEVICE_MEMORY);
  checkFails(Executable::create(onVulkan(twoPartitions()), {.openDevice = device}),
             "out of memory");
  Comparison comparison(twoPartitions(), device);
  for (int allocation = 1; allocation <= 10; ++allocation) {
    allocations.failing = allocations.calls + allocation;
    checkFails(runOnce(comparison.gpu, 7), "out of memory");
    comparison.check();
  }
}

TEST_CASE("a lost device is an error, then and ever after") {
  const std::shared_ptr<vulkan::Device> device = openDevice();
  Comparison comparison(twoPartitions(), device);
  comparison.check();
  const Spy<&vulkan::Api::vkWaitForFences> waits(*device, 2, VK_ERROR_DEVICE_LOST);
  checkFails(runOnce(comparison.gpu, 3), "the device was lost");
  checkFails(runOnce(comparison.gpu, 3), "the device was lost");
}

TEST_CASE("a device that reports success without running is taken for lost") {
  const std::shared_ptr<vulkan::Device> device = openDevice();
  Comparison comparison(twoPartitions(), device);
  comparison.check();
  const Spy<&vulkan::Api::vkQueueSubmit> submissions(*device, 1);
  const Spy<&vulkan::Api::vkWaitForFences> waits(*device, 1);
  checkFails(runOnce(comparison.gpu, 3), "the device was lost");
  checkFails(runOnce(comparison.gpu, 3), "the device was lost");
}

TEST_CASE("only a software driver that nobody asked for gets a notice") {
  sharedDevice();
  const Listing listing = onVulkan(twoPartitions());
  const auto program = must(Executable::create(listing));
  const auto device = must(vulkan::Device::open(""));
  CHECK(program->notice().empty() != device->isSoftware);
  CHECK(must(Executable::create(listing, {.device = device->name}))->notice().empty());
}

TEST_CASE("a device is chosen by number or name, and a step that no shader has is refused") {
  const std::string name = sharedDevice()->name;
  Listing listing = onVulkan(twoPartitions());
  CHECK(must(Executable::create(listing, {.device = name.substr(1)}))->deviceName() == name);
  CHECK_FALSE(must(Executable::create(listing, {.device = "0"}))->deviceName().empty());
  CHECK(must(Executable::create(listing, {.device = "cpu"}))->deviceName().empty());
  checkFails(Executable::create(listing, {.device = "no such"}), name);
  checkFails(Executable::create(twoPartitions(), {.device = "0"}), "for the vulkan back end");
  for (Listing::Step& step : listing.steps) step.isOnVulkan = true;
  checkFails(Executable::create(listing), "node 'unary': is meant for Vulkan");
}

}  // namespace
}  // namespace q8c::testing
