#pragma once

#include "serializers/cpu/cpu_target.h"

namespace q8c {

using Backends = std::vector<std::shared_ptr<const Backend>>;

struct BackendOptions {
  std::string name = "cpu";
  CpuTuning tuning = CpuTuning::Avx2;
  /// For QNN: half precision throughout, in place of int8.
  bool fp16 = false;
  /// The user's own, to choose among too.
  Backends added{};
};

std::vector<std::string> backendNames(const Backends& added);
Result<std::shared_ptr<const Backend>> makeBackend(const BackendOptions& options);

/// The back end that a file's suffix stands for; by default, q8c's own executor.
std::string backendForFile(std::string_view path, const Backends& added);

}  // namespace q8c
