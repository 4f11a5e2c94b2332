#pragma once

#include "runtime/vulkan/resources.h"

namespace q8c::vulkan {

/// A program's constants on the device.
struct Constants {
  Uploads uploads;
  std::map<ConstantKey, size_t> indices{};
};

/// The memory of a session's partitions. They run in turn, and leave nothing in it.
struct Workspace {
  static Result<std::shared_ptr<const Workspace>> create(Device& device,
                                                         std::span<const Plan> plans);

  std::unique_ptr<Buffer> arena;
  std::unique_ptr<Buffer> staging;
};

/// A plan with its commands, for one session until its sizes change.
class Recording {
 public:
  static Result<std::unique_ptr<Recording>> create(
      Device& device, const Constants& constants, const Plan& plan,
      const std::shared_ptr<const Workspace>& workspace);

  /// One submission, which also moves the inputs and the outputs.
  Status run(std::span<const TensorView> inputs);
  void readOutput(size_t index, void* to) const;

 private:
  struct Staged {
    int64_t offset;
    int64_t bytes;
  };

  explicit Recording(Device& device) : parameters_(device) {}

  Uploads parameters_;
  std::shared_ptr<const Workspace> workspace_;
  std::vector<Staged> inputs_;
  std::vector<Staged> outputs_;
  std::unique_ptr<Commands> commands_;
};

}  // namespace q8c::vulkan
