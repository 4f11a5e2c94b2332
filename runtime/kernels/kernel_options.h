#pragma once

#include <memory>

#include "q8c/runtime/isa.h"
#include "q8c/runtime/program.h"
#include "q8c/runtime/size.h"

namespace q8c {

namespace vulkan {
class Device;
}

/// LoadOptions, which describes the members that both have, and what only q8c's own tools set.
struct KernelOptions {
  Isa isa = bestIsa();
  bool winograd = true;
  TuningCache* tuning = nullptr;
  bool tunes = false;
  int tunedThreads = 1;
  /// The symbols' values at which `tunes` times the products; by default, their examples.
  Bindings tunedSizes{};
  std::string device{};
  /// Whether the listing of a program from a file keeps the weights that its kernels have packed.
  bool keepsWeights = false;
  /// For tests: one that is open already.
  std::shared_ptr<vulkan::Device> openDevice{};
};

}  // namespace q8c
