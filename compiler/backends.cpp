#include "compiler/backends.h"

#include "runtime/files.h"
#include "serializers/onnx/onnx_backend.h"
#include "serializers/onnx/qnn_backend.h"
#include "serializers/vulkan/vulkan_backend.h"
#include "serializers/xnnpack/xnnpack_backend.h"

namespace q8c {

std::unique_ptr<Backend> makeBackend(const BackendOptions& options) {
  switch (options.kind) {
    case BackendKind::Xnnpack:
      return makeXnnpackBackend();
    case BackendKind::Onnx:
      return makeOnnxBackend(/*boundsPairs=*/options.tuning == CpuTuning::Avx2);
    case BackendKind::Qnn:
      return makeQnnBackend(options.fp16);
    case BackendKind::Vulkan:
      return makeVulkanBackend();
    case BackendKind::Cpu:
      break;
  }
  return std::make_unique<CpuTarget>(options.tuning);
}

BackendKind backendForFile(std::string_view path) {
  const std::string suffix = suffixOf(path);
  if (suffix == ".pte") return BackendKind::Xnnpack;
  return suffix == ".onnx" ? BackendKind::Onnx : BackendKind::Cpu;
}

}  // namespace q8c
