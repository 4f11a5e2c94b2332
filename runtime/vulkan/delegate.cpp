#include "runtime/vulkan/delegate.h"

#include <algorithm>
#include <set>

#include "runtime/vulkan/recording.h"
#include "runtime/vulkan/weights.h"

namespace q8c::vulkan {
namespace {

using schedule::Schedule;
using schedule::Task;

/// A task has one result, so a partition's first output submits it, and the others only copy.
class OutputKernel final : public Kernel {
 public:
  OutputKernel(std::shared_ptr<Recording> recording, size_t index)
      : recording_(std::move(recording)), index_(index) {}

  [[nodiscard]] Status run(const KernelCall& call) const override {
    if (index_ == 0) Q8C_TRY(recording_->run(call.inputs));
    recording_->readOutput(index_, call.result);
    return {};
  }

 private:
  std::shared_ptr<Recording> recording_;
  size_t index_;
};

/// Whether a shader reads the operand, rather than the plan.
bool isBound(const Op& op, size_t operand) {
  return op.is<ConcatOp>() || operand < (op.is<PadOp>() ? 1 : 2);
}

class DeviceDelegate final : public Delegate {
 public:
  explicit DeviceDelegate(std::shared_ptr<Device> device)
      : device_(std::move(device)), constants_{Uploads(*device_)} {}

  [[nodiscard]] const std::string& deviceName() const override { return device_->name; }

  Status load(const Listing::Step& step, std::span<const KernelOperand> values) override {
    for (size_t i = 0; i < step.operands.size(); ++i) {
      const ValueId id = step.operands[i];
      const Tensor* constant = values[id].constant;
      if (constant == nullptr) continue;
      isConstant_.insert(id);
      const auto weights = i == 1 ? weightsKeyOf(step.op, id, constant->dims) : std::nullopt;
      const ConstantKey key = weights.value_or(ConstantKey{id});
      if (!isBound(step.op, i) || constants_.indices.contains(key)) continue;
      const Tensor bytes = deviceFormOf(key, *constant);
      constants_.indices[key] = Q8C_TRY(
          constants_.uploads.add({static_cast<const std::byte*>(bytes.data), bytes.bytes()}));
    }
    return {};
  }

  Status finishLoading() override { return constants_.uploads.flush(); }

  Status takeOver(const Listing& listing, Schedule& schedule, bool fuses) const override {
    const std::vector<Task> tasks = std::exchange(schedule.tasks, {});
    std::vector<size_t> lastRead(schedule.values.size());
    for (size_t i = 0; i < tasks.size(); ++i) {
      for (const ValueId operand : tasks[i].operands) lastRead[operand] = i;
    }
    for (const ValueId value : schedule.kept) lastRead[value] = tasks.size();

    for (size_t first = 0, end = 1; first < tasks.size(); first = end++) {
      if (!listing.steps[first].isOnVulkan) {
        schedule.tasks.push_back(tasks[first]);
        continue;
      }
      while (fuses && end < tasks.size() && listing.steps[end].isOnVulkan) ++end;
      std::vector<BoundStep> steps;
      std::vector<ValueId> outputs;
      for (size_t i = first; i < end; ++i) {
        steps.push_back({listing.steps[i].name, tasks[i].op, tasks[i].operands, tasks[i].result});
        if (lastRead[tasks[i].result] >= end || i + 1 == end) outputs.push_back(tasks[i].result);
      }
      Q8C_TRY(addPartition(schedule, steps, std::move(outputs), first));
    }
    return {};
  }

 private:
  Status addPartition(Schedule& schedule, std::span<const BoundStep> steps,
                      std::vector<ValueId> outputs, size_t firstStep) const {
    std::set<ValueId> read;
    for (const BoundStep& step : steps) {
      for (const ValueId id : step.operands) {
        if (id < steps[0].result && !isConstant_.contains(id)) read.insert(id);
      }
    }
    const std::vector<ValueId> inputs(read.begin(), read.end());
    // A session skips a task whose result is empty.
    std::ranges::stable_partition(outputs,
                                  [&](ValueId id) { return schedule.values[id].elements() > 0; });
    const Plan plan =
        Q8C_TRY(makePlan({steps, schedule.values, inputs, outputs, device_->forcedLayouts}));
    const std::shared_ptr<Recording> recording =
        Q8C_TRY(Recording::create(*device_, constants_, plan));
    for (size_t i = 0; i < outputs.size(); ++i) {
      // No rewrite looks into an iota.
      Task task{IotaOp{},
                schedule.addKernel(std::make_unique<OutputKernel>(recording, i)),
                i == 0 ? inputs : std::vector{outputs[0]},
                outputs[i],
                {},
                true};
      for (size_t step = 0; i == 0 && step < steps.size(); ++step)
        task.steps.push_back(firstStep + step);
      schedule.tasks.push_back(std::move(task));
    }
    return {};
  }

  std::shared_ptr<Device> device_;
  Constants constants_;
  std::set<ValueId> isConstant_;
};

}  // namespace

Result<std::unique_ptr<Delegate>> Delegate::open(const std::string& device) {
  return on(Q8C_TRY(Device::open(device)));
}

std::unique_ptr<Delegate> Delegate::on(const std::shared_ptr<Device>& device) {
  return std::make_unique<DeviceDelegate>(device);
}

}  // namespace q8c::vulkan
