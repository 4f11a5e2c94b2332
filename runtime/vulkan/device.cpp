#include "runtime/vulkan/device.h"

#include <algorithm>
#include <cctype>

#include "support/text.h"

namespace q8c::vulkan {
namespace {

constexpr const char* kDotProduct = VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME;
/// Only the header of provisional extensions has a macro for it.
constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";

struct Candidate {
  VkPhysicalDevice device;
  std::string name;
  int merit;
};

std::optional<uint32_t> computeFamilyOf(const Api& api, VkPhysicalDevice device) {
  const auto families =
      listOf<VkQueueFamilyProperties>([&](uint32_t* count, VkQueueFamilyProperties* items) {
        api.vkGetPhysicalDeviceQueueFamilyProperties(device, count, items);
      });
  for (uint32_t i = 0; i < families.size(); ++i) {
    if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) != 0) return i;
  }
  return std::nullopt;
}

std::vector<Candidate> candidatesOf(const Api& api) {
  std::vector<Candidate> candidates;
  for (VkPhysicalDevice device :
       listOf<VkPhysicalDevice>([&](uint32_t*count, VkPhysicalDevice*items) {
         if (api.vkEnumeratePhysicalDevices(api.instance, count, items) < 0) *count = 0;
       })) {
    auto about =
        infoOf<VkPhysicalDeviceProperties2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2);
    api.vkGetPhysicalDeviceProperties2(device, &about);
    if (about.properties.apiVersion < VK_API_VERSION_1_1 || !computeFamilyOf(api, device)) continue;
    const VkPhysicalDeviceType type = about.properties.deviceType;
    const int merit = type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 2
                      : type == VK_PHYSICAL_DEVICE_TYPE_CPU        ? 0
                                                                   : 1;
    candidates.push_back({device, about.properties.deviceName, merit});
  }
  return candidates;
}

Result<Candidate> choose(const std::vector<Candidate>& candidates, const std::string& wanted) {
  if (candidates.empty()) return makeError("there is no device with Vulkan 1.1");
  if (wanted.empty()) return std::ranges::max(candidates, {}, &Candidate::merit);
  const auto lower = [](std::string text) {
    for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return text;
  };
  const bool isIndex = wanted.size() == 1 && wanted[0] >= '0' && wanted[0] <= '9';
  std::vector<std::string> names;
  for (const Candidate& each : candidates) {
    const std::string index = std::to_string(names.size());
    if (isIndex ? wanted == index : lower(each.name).find(lower(wanted)) != std::string::npos)
      return each;
    names.push_back(fmt::format("{} ({})", index, each.name));
  }
  return makeError("there is no Vulkan device '{}'; there are {}, and cpu", wanted,
                   joinWithCommas(names));
}

std::vector<VkExtensionProperties> extensionsOf(const Api& api, VkPhysicalDevice device) {
  return listOf<VkExtensionProperties>([&](uint32_t* count, VkExtensionProperties* items) {
    if (api.vkEnumerateDeviceExtensionProperties(device, nullptr, count, items) < 0) *count = 0;
  });
}

}  // namespace

Result<std::shared_ptr<Device>> Device::open(const std::string& wanted, void (*intercept)(Api&)) {
  std::shared_ptr<Device> device(new Device());
  Q8C_TRY(device->api.open());
  if (intercept != nullptr) intercept(device->api);
  const Candidate chosen = Q8C_TRY(choose(candidatesOf(device->api), wanted));
  device->name = chosen.name;
  Q8C_TRY(device->connect(chosen.device).within(chosen.name));
  Q8C_TRY(device->createLayouts().within(chosen.name));
  return device;
}

Device::~Device() {
  if (handle == VK_NULL_HANDLE) return;
  for (const auto& [key, pipeline] : pipelines_) api.vkDestroyPipeline(handle, pipeline, nullptr);
  api.vkDestroyPipelineLayout(handle, pipelineLayout, nullptr);
  api.vkDestroyDescriptorSetLayout(handle, setLayout, nullptr);
  api.vkDestroyDevice(handle, nullptr);
}

Status Device::connect(VkPhysicalDevice physical) {
  auto more = infoOf<VkPhysicalDeviceMaintenance3Properties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES);
  auto about = infoOf<VkPhysicalDeviceProperties2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2);
  about.pNext = &more;
  api.vkGetPhysicalDeviceProperties2(physical, &about);
  api.vkGetPhysicalDeviceMemoryProperties(physical, &memory);
  isSoftware = about.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  const VkPhysicalDeviceLimits& given = about.properties.limits;
  // The shaders' offsets are int32.
  limits = {std::min<int64_t>(given.maxStorageBufferRange, INT32_MAX - kBindingAlignment),
            static_cast<int64_t>(std::min<VkDeviceSize>(more.maxMemoryAllocationSize, INT64_MAX)),
            std::min(given.maxComputeWorkGroupCount[0], given.maxComputeWorkGroupCount[1])};

  auto dot = infoOf<VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES_KHR);
  auto features = infoOf<VkPhysicalDeviceFeatures2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2);
  features.pNext = &dot;
  const std::vector<VkExtensionProperties> offered = extensionsOf(api, physical);
  if (isAmong(offered, kDotProduct)) api.vkGetPhysicalDeviceFeatures2(physical, &features);
  hasDotProduct = dot.shaderIntegerDotProduct == VK_TRUE;

  queueFamily = *computeFamilyOf(api, physical);
  const float priority = 1;
  auto queue = infoOf<VkDeviceQueueCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO);
  queue.queueFamilyIndex = queueFamily;
  queue.queueCount = 1;
  queue.pQueuePriorities = &priority;
  auto info = infoOf<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
  info.queueCreateInfoCount = 1;
  info.pQueueCreateInfos = &queue;
  std::vector<const char*> extensions;
  if (hasDotProduct) {
    info.pNext = &dot;
    extensions.push_back(kDotProduct);
  }
  // A device that offers it must have it enabled. What it may lack concerns drawing, images and
  // events, none of which are used here.
  if (isAmong(offered, kPortabilitySubset)) extensions.push_back(kPortabilitySubset);
  info.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();
  VkDevice created = VK_NULL_HANDLE;
  Q8C_TRY(check(api.vkCreateDevice(physical, &info, nullptr, &created), "open the device"));
  handle = created;
  api.vkGetDeviceQueue(handle, queueFamily, 0, &queue_);
  return {};
}

Status Device::createLayouts() {
  std::array<VkDescriptorSetLayoutBinding, kBindings> bindings{};
  for (uint32_t i = 0; i < kBindings; ++i) {
    bindings[i] = {i,
                   i == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                   1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr};
  }
  auto set =
      infoOf<VkDescriptorSetLayoutCreateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO);
  set.bindingCount = kBindings;
  set.pBindings = bindings.data();
  setLayout = Q8C_TRY(create(api.vkCreateDescriptorSetLayout, handle, set, "describe bindings"));
  auto info = infoOf<VkPipelineLayoutCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO);
  info.setLayoutCount = 1;
  info.pSetLayouts = &setLayout;
  pipelineLayout = Q8C_TRY(create(api.vkCreatePipelineLayout, handle, info, "describe bindings"));
  return {};
}

Result<VkPipeline> Device::pipelineFor(Shader shader, const Variant& variant) {
  const std::scoped_lock lock(pipelineMutex_);
  if (const auto found = pipelines_.find({shader, variant}); found != pipelines_.end())
    return found->second;
  const std::span<const uint32_t> code = codeOf(shader, hasDotProduct);
  auto source = infoOf<VkShaderModuleCreateInfo>(VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
  source.codeSize = code.size_bytes();
  source.pCode = code.data();

  std::array<VkSpecializationMapEntry, sizeof(Variant) / sizeof(uint32_t)> entries{};
  for (uint32_t i = 0; i < entries.size(); ++i) entries[i] = {i, 4 * i, sizeof(uint32_t)};
  const VkSpecializationInfo constants{entries.size(), entries.data(), sizeof(variant), &variant};
  auto info = infoOf<VkComputePipelineCreateInfo>(VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO);
  info.stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO;
  info.stage.stage = VK_SHADER_STAGE_COMPUTE_BIT;
  info.stage.module = Q8C_TRY(create(api.vkCreateShaderModule, handle, source, "load a shader"));
  info.stage.pName = "main";
  info.stage.pSpecializationInfo = &constants;
  info.layout = pipelineLayout;
  VkPipeline pipeline = VK_NULL_HANDLE;
  const VkResult result =
      api.vkCreateComputePipelines(handle, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline);
  api.vkDestroyShaderModule(handle, info.stage.module, nullptr);
  Q8C_TRY(check(result, "compile a shader"));
  return pipelines_[{shader, variant}] = pipeline;
}

Status Device::run(VkCommandBuffer commands, VkFence fence) {
  auto submission = infoOf<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
  submission.commandBufferCount = 1;
  submission.pCommandBuffers = &commands;
  VkResult result = isLost_ ? VK_ERROR_DEVICE_LOST : api.vkResetFences(handle, 1, &fence);
  if (result == VK_SUCCESS) {
    const std::scoped_lock lock(queueMutex_);
    result = api.vkQueueSubmit(queue_, 1, &submission, fence);
  }
  if (result == VK_SUCCESS) result = api.vkWaitForFences(handle, 1, &fence, VK_TRUE, UINT64_MAX);
  if (result != VK_SUCCESS) {
    // The caller may free what the commands use.
    const std::scoped_lock lock(queueMutex_);
    api.vkQueueWaitIdle(queue_);
  }
  return result == VK_ERROR_DEVICE_LOST || isLost_ ? giveUp() : check(result, "run its commands");
}

Status Device::giveUp() {
  isLost_ = true;
  return check(VK_ERROR_DEVICE_LOST, "run its commands");
}

}  // namespace q8c::vulkan
