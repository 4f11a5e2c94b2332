#pragma once

#include "serializers/cpu/cpu_target.h"

namespace q8c {

Q8C_NAMED_ENUM(BackendKind, Cpu, Xnnpack, Onnx, Qnn, Vulkan)

struct BackendOptions {
  BackendKind kind = BackendKind::Cpu;
  CpuTuning tuning = CpuTuning::Avx2;
  /// For QNN: half precision throughout, in place of int8.
  bool fp16 = false;
};

std::unique_ptr<Backend> makeBackend(const BackendOptions& options);

/// The back end that a file's suffix stands for; by default, q8c's own executor.
BackendKind backendForFile(std::string_view path);

}  // namespace q8c
