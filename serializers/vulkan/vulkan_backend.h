#pragma once

#include "q8c/serializers/backend.h"

namespace q8c {

/// A .q8p whose int8 steps run on a Vulkan device, and the rest on the CPU executor.
std::unique_ptr<Backend> makeVulkanBackend();

}  // namespace q8c
