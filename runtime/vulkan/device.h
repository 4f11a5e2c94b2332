#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/vulkan/api.h"
#include "runtime/vulkan/dispatch.h"

namespace q8c::vulkan {

/// The parameters, the result, two operands and the table.
constexpr uint32_t kBindings = 5;
/// No device asks more of the offset of a binding.
constexpr int64_t kBindingAlignment = 256;

struct Limits {
  int64_t bindingBytes = 0;
  int64_t allocationBytes = 0;
  /// In each of two dimensions.
  int64_t workgroups = 0;
};

/// A GPU with one compute queue and the shaders' pipelines. Threads may share it.
class Device {
 public:
  /// `wanted` is a number from 0 or part of a name. If it is empty, a discrete GPU is preferred.
  /// With `intercept`, a test replaces functions before they are first called.
  static Result<std::shared_ptr<Device>> open(const std::string& wanted,
                                              void (*intercept)(Api&) = nullptr);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  // Tests change these four before the first use.
  Api api;
  Limits limits;
  bool hasDotProduct = false;
  std::vector<Layout> forcedLayouts;

  std::string name;
  bool isSoftware = false;
  VkDevice handle = VK_NULL_HANDLE;
  uint32_t queueFamily = 0;
  VkPhysicalDeviceMemoryProperties memory{};
  VkDescriptorSetLayout setLayout = VK_NULL_HANDLE;
  VkPipelineLayout pipelineLayout = VK_NULL_HANDLE;

  /// Compiles it on first use.
  Result<VkPipeline> pipelineFor(Shader shader, const Variant& variant);
  /// Submits and waits. Once the device is lost, nothing on it is trusted again.
  Status run(VkCommandBuffer commands, VkFence fence);
  /// Takes the device for lost, and gives the error.
  Status giveUp();

 private:
  Device() = default;
  Status connect(VkPhysicalDevice physical);
  Status createLayouts();

  VkQueue queue_ = VK_NULL_HANDLE;
  std::atomic<bool> isLost_ = false;
  std::mutex queueMutex_;
  std::mutex pipelineMutex_;
  std::map<std::pair<Shader, Variant>, VkPipeline> pipelines_;
};

/// The SPIR-V that the build made of shaders/.
std::span<const uint32_t> codeOf(Shader shader, bool hasDotProduct);

}  // namespace q8c::vulkan
