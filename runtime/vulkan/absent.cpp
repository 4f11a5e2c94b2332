#include "runtime/vulkan/delegate.h"

// Takes the place of delegate.cpp in a build without Vulkan's headers or a compiler of shaders.
namespace q8c::vulkan {

Result<std::unique_ptr<Delegate>> Delegate::open(const std::string& /*device*/) {
  return makeError("this q8c was built without Vulkan");
}

std::unique_ptr<Delegate> Delegate::on(const std::shared_ptr<Device>& /*device*/) {
  return nullptr;
}

}  // namespace q8c::vulkan
