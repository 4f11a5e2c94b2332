#include "compiler/backends.h"

#include "serializers/onnx/onnx_backend.h"
#include "serializers/onnx/qnn_backend.h"
#include "serializers/vulkan/vulkan_backend.h"
#include "serializers/xnnpack/xnnpack_backend.h"
#include "support/files.h"
#include "support/text.h"

namespace q8c {
namespace {

/// The first with a suffix is the default for it.
Backends allBackends(const BackendOptions& options) {
  Backends all{std::make_shared<CpuTarget>(options.tuning), makeXnnpackBackend(),
               makeOnnxBackend(/*boundsPairs=*/options.tuning == CpuTuning::Avx2),
               makeQnnBackend(options.fp16), makeVulkanBackend()};
  all.insert(all.end(), options.added.begin(), options.added.end());
  return all;
}

}  // namespace

std::vector<std::string> backendNames(const Backends& added) {
  std::vector<std::string> names;
  for (const auto& backend : allBackends({.added = added})) names.emplace_back(backend->name());
  return names;
}

Result<std::shared_ptr<const Backend>> makeBackend(const BackendOptions& options) {
  for (const auto& backend : allBackends(options)) {
    if (backend->name() == options.name) return backend;
  }
  return makeError("there is no back end '{}'; there are {}", options.name,
                   joinWithCommas(backendNames(options.added)));
}

std::string backendForFile(std::string_view path, const Backends& added) {
  for (const auto& backend : allBackends({.added = added})) {
    if (backend->suffix() == suffixOf(path)) return std::string(backend->name());
  }
  return BackendOptions().name;
}

}  // namespace q8c
