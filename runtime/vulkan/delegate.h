#pragma once

#include "runtime/execution/schedule/schedule.h"

namespace q8c::vulkan {

class Device;

/// The steps of one program that run on a GPU. Once it is loaded, sessions may share it.
class Delegate {
 public:
  /// Fails if this build or this machine has no such device.
  static Result<std::unique_ptr<Delegate>> open(const std::string& device);
  static std::unique_ptr<Delegate> on(const std::shared_ptr<Device>& device);
  virtual ~Delegate() = default;

  [[nodiscard]] virtual const std::string& deviceName() const = 0;
  [[nodiscard]] virtual bool isSoftware() const = 0;
  /// One that has loaded nothing yet.
  [[nodiscard]] virtual std::unique_ptr<Delegate> onSameDevice() const = 0;

  /// Sends the step's constants to the device, by the end of finishLoading() at the latest.
  virtual Status load(const Listing::Step& step, std::span<const KernelOperand> values) = 0;
  virtual Status finishLoading() = 0;

  /// Replaces each run of the listing's Vulkan steps by one submission. Unless it `fuses`, each
  /// step is a run. The schedule must still have one task for each step.
  virtual Status takeOver(const Listing& listing, schedule::Schedule& schedule,
                          bool fuses) const = 0;
};

}  // namespace q8c::vulkan
