#pragma once

#include "runtime/vulkan/resources.h"
#include "support/arena_planner.h"

namespace q8c::vulkan {

/// A program's constants on the device.
struct Constants {
  Uploads uploads;
  std::map<ConstantKey, size_t> indices{};
};

/// A tensor on its way to or from the device.
struct Staged {
  int64_t offset;
  int64_t bytes;
};

/// A plan, and where its values lie in a workspace.
struct PlacedPlan {
  explicit PlacedPlan(Plan unplaced);

  Plan plan;
  ArenaPlan arena;
  std::vector<Staged> inputs;
  std::vector<Staged> outputs;
  int64_t stagedBytes = 0;
};

/// The memory of a session's partitions. They run in turn, and leave nothing in it.
struct Workspace {
  static Result<std::shared_ptr<const Workspace>> create(Device& device,
                                                         std::span<const PlacedPlan> plans);

  std::unique_ptr<Buffer> arena;
  std::unique_ptr<Buffer> staging;
};

/// A plan with its commands, for one session until its sizes change.
class Recording {
 public:
  static Result<std::unique_ptr<Recording>> create(
      Device& device, const Constants& constants, const PlacedPlan& placed,
      const std::shared_ptr<const Workspace>& workspace);

  /// One submission, which also moves the inputs and the outputs.
  Status run(std::span<const TensorView> inputs);
  void readOutput(size_t index, void* to) const;

 private:
  explicit Recording(Device& device) : parameters_(device) {}

  Uploads parameters_;
  std::shared_ptr<const Workspace> workspace_;
  std::vector<Staged> inputs_;
  std::vector<Staged> outputs_;
  std::unique_ptr<Commands> commands_;
};

}  // namespace q8c::vulkan
