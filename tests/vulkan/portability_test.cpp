// Drivers that lack some of Vulkan, as MoltenVK does. A full one is dressed up as such.

#include <dlfcn.h>

#include <cstdlib>

#include "tests/vulkan/comparison.h"

namespace q8c::testing {
namespace {

constexpr std::string_view kSubset = "VK_KHR_portability_subset";

/// Sets an environment variable while it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

/// Makes the device offer the subset and nothing else, and sees what is enabled.
struct SubsetOnly {
  static void intercept(vulkan::Api& api) {
    realEnumerate = std::exchange(api.vkEnumerateDeviceExtensionProperties, enumerate);
    realCreate = std::exchange(api.vkCreateDevice, create);
  }

  static VkResult enumerate(VkPhysicalDevice /*device*/, const char* /*layer*/, uint32_t* count,
                            VkExtensionProperties* items) {
    *count = 1;
    if (items != nullptr) kSubset.copy(items->extensionName, kSubset.size());
    return VK_SUCCESS;
  }

  static VkResult create(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                         const VkAllocationCallbacks* allocator, VkDevice* device) {
    const std::span names(info->ppEnabledExtensionNames, info->enabledExtensionCount);
    enabled.assign(names.begin(), names.end());
    VkDeviceCreateInfo plain = *info;
    const auto offered =
        vulkan::listOf<VkExtensionProperties>([&](uint32_t* count, VkExtensionProperties* items) {
          realEnumerate(physical, nullptr, count, items);
        });
    if (!vulkan::isAmong(offered, kSubset)) plain.enabledExtensionCount = 0;
    return realCreate(physical, &plain, allocator, device);
  }

  static inline PFN_vkEnumerateDeviceExtensionProperties realEnumerate = nullptr;
  static inline PFN_vkCreateDevice realCreate = nullptr;
  static inline std::vector<std::string> enabled;
};

Listing oneProduct() {
  ListingBuilder m;
  return m.finish(
      {m(Q8<MatmulOp>{}, {m.input({DType::Int8, {3, 9}}), m.constant(DType::Int8, {9, 5})})});
}

TEST_CASE("the portability subset is enabled where a device offers it") {
  const std::shared_ptr<vulkan::Device> device = openDevice(SubsetOnly::intercept);
  CHECK(SubsetOnly::enabled == std::vector{std::string(kSubset)});
  CHECK_FALSE(device->hasDotProduct);
  Comparison(oneProduct(), device).check();
}

TEST_CASE("a portability driver is found, though the loader hides it by default") {
  sharedDevice();
  if (std::getenv("Q8C_REQUIRE_VULKAN") == nullptr &&
      dlopen("libvulkan_lvp.so", RTLD_LAZY) == nullptr) {
    WARN("Skipped, since it needs lavapipe to play that driver");
    return;
  }
  TempFolder folder;
  const ScopedVariable drivers("VK_DRIVER_FILES", folder.write("driver.json", R"({
    "file_format_version": "1.0.1",
    "ICD": {
      "library_path": "libvulkan_lvp.so", "api_version": "1.1.0", "is_portability_driver": true
    }
  })"));
  Comparison(oneProduct(), must(vulkan::Device::open("llvmpipe"))).check();
}

}  // namespace
}  // namespace q8c::testing
