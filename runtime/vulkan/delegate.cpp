#include "runtime/vulkan/delegate.h"

#include <algorithm>
#include <set>

#include "runtime/vulkan/recording.h"
#include "runtime/vulkan/weights.h"
#include "support/forks.h"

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

/// The steps of one submission.
struct Run {
  size_t first;
  size_t end;
  std::vector<ValueId> inputs{};
  std::vector<ValueId> outputs{};
};

void addTasks(Schedule& schedule, const Run& run, const std::shared_ptr<Recording>& recording) {
  for (size_t i = 0; i < run.outputs.size(); ++i) {
    // No rewrite looks into an iota.
    Task task{IotaOp{},
              schedule.addKernel(std::make_unique<OutputKernel>(recording, i)),
              i == 0 ? run.inputs : std::vector{run.outputs[0]},
              run.outputs[i],
              {},
              true};
    for (size_t step = run.first; i == 0 && step < run.end; ++step) task.steps.push_back(step);
    schedule.tasks.push_back(std::move(task));
  }
}

/// Whether a shader reads the operand, rather than the plan.
bool isBound(const Op& op, size_t operand) {
  return op.is<ConcatOp>() || operand < (op.is<PadOp>() ? 1 : 2);
}

class DeviceDelegate final : public Delegate {
 public:
  explicit DeviceDelegate(std::shared_ptr<Device> device)
      : device_(std::move(device)), constants_{Uploads(*device_)} {}

  [[nodiscard]] const std::string& deviceName() const override { return device_->name; }
  [[nodiscard]] bool isSoftware() const override { return device_->isSoftware; }
  [[nodiscard]] std::unique_ptr<Delegate> onSameDevice() const override { return on(device_); }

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

    std::vector<Run> runs;
    std::vector<PlacedPlan> plans;
    for (size_t first = 0, end = 1; first < tasks.size(); first = end++) {
      if (!listing.steps[first].isOnVulkan) continue;
      while (fuses && end < tasks.size() && listing.steps[end].isOnVulkan) ++end;
      Run& run = runs.emplace_back(Run{first, end});
      std::vector<BoundStep> steps;
      for (size_t i = first; i < end; ++i) {
        steps.push_back({listing.steps[i].name, tasks[i].op, tasks[i].operands, tasks[i].result});
        if (lastRead[tasks[i].result] >= end || i + 1 == end)
          run.outputs.push_back(tasks[i].result);
      }
      run.inputs = inputsOf(steps);
      // A session skips a task whose result is empty.
      std::stable_partition(run.outputs.begin(), run.outputs.end(),
                            [&](ValueId id) { return schedule.values[id].elements() > 0; });
      plans.emplace_back(Q8C_TRY(
          makePlan({steps, schedule.values, run.inputs, run.outputs, device_->forcedLayouts})));
    }

    const std::shared_ptr<const Workspace> workspace = Q8C_TRY(Workspace::create(*device_, plans));
    size_t next = 0;
    for (size_t i = 0; i < runs.size(); ++i) {
      for (; next < runs[i].first; ++next) schedule.tasks.push_back(tasks[next]);
      addTasks(schedule, runs[i],
               Q8C_TRY(Recording::create(*device_, constants_, plans[i], workspace)));
      next = runs[i].end;
    }
    for (; next < tasks.size(); ++next) schedule.tasks.push_back(tasks[next]);
    return {};
  }

 private:
  [[nodiscard]] std::vector<ValueId> inputsOf(std::span<const BoundStep> steps) const {
    std::set<ValueId> read;
    for (const BoundStep& step : steps) {
      for (const ValueId id : step.operands) {
        if (id < steps[0].result && !isConstant_.contains(id)) read.insert(id);
      }
    }
    return {read.begin(), read.end()};
  }

  std::shared_ptr<Device> device_;
  Constants constants_;
  std::set<ValueId> isConstant_;
};

}  // namespace

Result<std::unique_ptr<Delegate>> Delegate::open(const std::string& device) {
  static const unsigned firstUser = forkGeneration();
  if (firstUser != forkGeneration())
    return makeError("Vulkan does not work in a process that was forked after its first use");
  return on(Q8C_TRY(Device::open(device)));
}

std::unique_ptr<Delegate> Delegate::on(const std::shared_ptr<Device>& device) {
  return std::make_unique<DeviceDelegate>(device);
}

}  // namespace q8c::vulkan
