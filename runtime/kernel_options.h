#pragma once

#include <memory>

#include "runtime/isa.h"
#include "runtime/size.h"

namespace q8c {

class TuningCache;

namespace vulkan {
class Device;
}

/// How a program is prepared for this machine. No choice changes an int8 result.
struct KernelOptions {
  Isa isa = bestIsa();
  /// Winograd's convolution is faster, but its weights take up to eight times the memory.
  bool winograd = true;
  /// Where to look up the fastest way for each product. Only loading uses it.
  TuningCache* tuning = nullptr;
  /// Whether to time the ways for a product that `tuning` lacks, and record the winner there.
  bool tunes = false;
  /// How many threads sessions will have, since the winners depend on it.
  int tunedThreads = 1;
  /// The symbols' values at which `tunes` times the products; by default, their examples.
  Bindings tunedSizes{};
  /// Where steps that were compiled for Vulkan run: a device's number, part of its name, or "cpu".
  /// By default on the best device, or on the CPU if there is none.
  std::string device{};
  /// For tests: one that is open already.
  std::shared_ptr<vulkan::Device> openDevice{};
};

}  // namespace q8c
