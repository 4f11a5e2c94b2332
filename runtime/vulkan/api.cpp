#include "runtime/vulkan/api.h"

#include "support/system.h"

namespace q8c::vulkan {
namespace {

/// The library stays loaded, as drivers do not all survive being unloaded.
PFN_vkGetInstanceProcAddr findLoader() {
  constexpr const char* kLoaders[] = {"libvulkan.so.1", "libvulkan.so", "libvulkan.1.dylib",
                                      "libMoltenVK.dylib", "vulkan-1.dll"};
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      system::findFunction(kLoaders, "vkGetInstanceProcAddr"));
}

}  // namespace

Status Api::open() {
  static const PFN_vkGetInstanceProcAddr kFind = findLoader();
  if (kFind == nullptr)
    return makeError("the Vulkan loader is not installed; on Linux it is libvulkan.so.1");
  auto application = infoOf<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
  application.pEngineName = "q8c";
  application.apiVersion = VK_API_VERSION_1_1;
  auto info = infoOf<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
  info.pApplicationInfo = &application;

  // Unless asked, the loader hides drivers that lack some of Vulkan, such as MoltenVK.
  const auto enumerate = reinterpret_cast<PFN_vkEnumerateInstanceExtensionProperties>(
      kFind(nullptr, "vkEnumerateInstanceExtensionProperties"));
  const auto offered =
      listOf<VkExtensionProperties>([&](uint32_t* count, VkExtensionProperties* items) {
        if (enumerate(nullptr, count, items) < 0) *count = 0;
      });
  const char* const portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  if (isAmong(offered, portability)) {
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &portability;
  }

  const auto create = reinterpret_cast<PFN_vkCreateInstance>(kFind(nullptr, "vkCreateInstance"));
  VkInstance created = VK_NULL_HANDLE;
  Q8C_TRY(check(create(&info, nullptr, &created), "start"));
  instance = created;
  bool hasAll = true;
#define Q8C_FIND(name)                                           \
  (name) = reinterpret_cast<PFN_##name>(kFind(instance, #name)); \
  hasAll = hasAll && (name) != nullptr;
  Q8C_VULKAN_FUNCTIONS(Q8C_FIND)
#undef Q8C_FIND
  if (!hasAll) return makeError("the Vulkan loader is older than version 1.1");
  return {};
}

Api::~Api() {
  if (instance != VK_NULL_HANDLE && vkDestroyInstance != nullptr)
    vkDestroyInstance(instance, nullptr);
}

Status check(VkResult result, std::string_view action) {
  switch (result) {
    case VK_SUCCESS:
      return {};
    case VK_ERROR_DEVICE_LOST:
      return makeError("Vulkan could not {}: the device was lost; load the program again", action);
    case VK_ERROR_OUT_OF_HOST_MEMORY:
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    case VK_ERROR_TOO_MANY_OBJECTS:
      return makeError(
          "Vulkan could not {}: out of memory; use smaller inputs, or the device 'cpu'", action);
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return makeError("no Vulkan driver is installed");
    default:
      return makeError("Vulkan could not {}: error {}", action, static_cast<int>(result));
  }
}

}  // namespace q8c::vulkan
