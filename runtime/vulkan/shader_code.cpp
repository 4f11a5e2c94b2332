#include "runtime/vulkan/device.h"

namespace q8c::vulkan {
namespace {

#include "conv.h"
#include "conv_dot.h"
#include "depthwise.h"
#include "map.h"
#include "matmul.h"
#include "matmul_dot.h"
#include "pointwise.h"
#include "pointwise_dot.h"
#include "pool.h"

}  // namespace

std::span<const uint32_t> codeOf(Shader shader, bool hasDotProduct) {
  using Code = std::span<const uint32_t>;
  switch (shader) {
    case Shader::Map:
      return map_code;
    case Shader::Pool:
      return pool_code;
    case Shader::Depthwise:
      return depthwise_code;
    case Shader::Conv:
      return hasDotProduct ? Code(conv_dot_code) : conv_code;
    case Shader::Pointwise:
      return hasDotProduct ? Code(pointwise_dot_code) : pointwise_code;
    case Shader::Matmul:
      break;
  }
  return hasDotProduct ? Code(matmul_dot_code) : matmul_code;
}

}  // namespace q8c::vulkan
