#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "q8c/runtime/result.h"

namespace q8c::vulkan {

// clang-format off
#define Q8C_VULKAN_FUNCTIONS(X)                                                                    \
  X(vkAllocateCommandBuffers) X(vkAllocateDescriptorSets) X(vkAllocateMemory)                      \
  X(vkBeginCommandBuffer) X(vkBindBufferMemory) X(vkCmdBindDescriptorSets) X(vkCmdBindPipeline)    \
  X(vkCmdCopyBuffer) X(vkCmdDispatch) X(vkCmdPipelineBarrier) X(vkCreateBuffer)                    \
  X(vkCreateCommandPool) X(vkCreateComputePipelines) X(vkCreateDescriptorPool)                     \
  X(vkCreateDescriptorSetLayout) X(vkCreateDevice) X(vkCreateFence) X(vkCreatePipelineLayout)      \
  X(vkCreateShaderModule) X(vkDestroyBuffer) X(vkDestroyCommandPool) X(vkDestroyDescriptorPool)    \
  X(vkDestroyDescriptorSetLayout) X(vkDestroyDevice) X(vkDestroyFence) X(vkDestroyInstance)        \
  X(vkDestroyPipeline) X(vkDestroyPipelineLayout) X(vkDestroyShaderModule) X(vkEndCommandBuffer)   \
  X(vkEnumerateDeviceExtensionProperties) X(vkEnumeratePhysicalDevices) X(vkFreeMemory)            \
  X(vkGetBufferMemoryRequirements) X(vkGetDeviceQueue) X(vkGetPhysicalDeviceFeatures2)             \
  X(vkGetPhysicalDeviceMemoryProperties) X(vkGetPhysicalDeviceProperties2)                         \
  X(vkGetPhysicalDeviceQueueFamilyProperties) X(vkMapMemory) X(vkQueueSubmit) X(vkQueueWaitIdle)   \
  X(vkResetFences) X(vkUpdateDescriptorSets) X(vkWaitForFences)
// clang-format on

/// An instance and its functions, from the loader that the system has at run time.
struct Api {
  /// Fails if there is no loader or no driver.
  Status open();
  Api() = default;
  Api(const Api&) = delete;
  Api& operator=(const Api&) = delete;
  ~Api();

  VkInstance instance = VK_NULL_HANDLE;
#define Q8C_DECLARE(name) PFN_##name name = nullptr;
  Q8C_VULKAN_FUNCTIONS(Q8C_DECLARE)
#undef Q8C_DECLARE
};

/// `action` continues "Vulkan could not".
Status check(VkResult result, std::string_view action);

/// A zeroed structure of that type.
template <class Info>
Info infoOf(VkStructureType type) {
  Info info{};  // NOLINT(bugprone-invalid-enum-default-initialization): callers set those
  info.sType = type;
  return info;
}

/// Calls one of the functions that give a count, and then as many items.
template <class Item, class Enumerate>
std::vector<Item> listOf(Enumerate enumerate) {
  uint32_t count = 0;
  enumerate(&count, nullptr);
  std::vector<Item> items(count);
  enumerate(&count, items.data());
  items.resize(std::min<size_t>(count, items.size()));
  return items;
}

inline bool isAmong(std::span<const VkExtensionProperties> extensions, std::string_view name) {
  return std::ranges::any_of(
      extensions, [&](const VkExtensionProperties& each) { return each.extensionName == name; });
}

/// Calls one of the functions that make an object from its description.
template <class Info, class Handle>
Result<Handle> create(VkResult (*function)(VkDevice, const Info*, const VkAllocationCallbacks*,
                                           Handle*),
                      VkDevice device, const Info& info, std::string_view action) {
  Handle handle = VK_NULL_HANDLE;
  Q8C_TRY(check(function(device, &info, nullptr, &handle), action));
  return handle;
}

}  // namespace q8c::vulkan
