#include "runtime/execution/schedule/stripes.h"

#include <chrono>
#include <numeric>

#include "runtime/execution/schedule/siblings.h"
#include "runtime/kernels/work.h"
#include "runtime/platform/serial_pool.h"
#include "support/arena_planner.h"
#include "support/memory.h"

namespace q8c::schedule {
namespace {

using kernels::divideUp;
using kernels::roundUp;
using Clock = std::chrono::steady_clock;

constexpr size_t kMaxTasks = 16;
/// Fewer rows of a product would not repay reading its weights again.
constexpr int64_t kMinProductRows = 48;
/// Without products, a stripe of one value should fit the first cache.
constexpr int64_t kShortStripeBytes = int64_t{32} << 10;

/// A stripe of the largest value is the least of these parts of the second cache that works.
constexpr int64_t kStripesInCache[] = {6, 4, 3};

int64_t mostWeightBytes() { return kernels::secondCacheBytes() / 3; }
/// A smaller value stays in the cache anyway, so it is not worth computing rows twice.
int64_t leastSectionBytes() { return kernels::secondCacheBytes() / 2; }

int64_t bytesOf(const TensorView& value) { return static_cast<int64_t>(value.bytes()); }

}  // namespace

Stripes::Rows Stripes::Window::inputsOf(Rows outputs, int64_t height) const {
  return {std::max<int64_t>(outputs.first * stride - padding, 0),
          std::min((outputs.end - 1) * stride - padding + reach, height)};
}

/// Only for ops that cannot fail.
std::optional<Stripes::Access> Stripes::accessOf(const Schedule& schedule, const Task& task) {
  const Op& op = task.op;
  const TensorView& result = schedule.values[task.result];
  const auto isEmpty = [&](ValueId value) { return schedule.values[value].elements() == 0; };
  if ((task.isFused && !task.isChain) || task.needsWholeOperand || result.dims.rank() < 2 ||
      isEmpty(task.result) || std::any_of(task.operands.begin(), task.operands.end(), isEmpty)) {
    return std::nullopt;
  }
  const auto sliding = [](const Sliding& moves, int64_t taps) {
    return Access{1, Window{moves.stride[0], moves.padding[0], (taps - 1) * moves.dilation[0] + 1}};
  };
  const auto convolving = [&](const ConvOp& conv) -> std::optional<Access> {
    const TensorView& weights = schedule.values[task.operands[1]];
    if (!task.kernel->traits().holdsWeights) return std::nullopt;
    const bool isPlain = weights.dims[1] == 1 && conv.sliding.stride[0] == 1 &&
                         conv.sliding.padding[0] == 0 && conv.sliding.padding[2] == 0;
    return isPlain ? Access{1} : sliding(conv.sliding, weights.dims[1]);
  };
  if (const auto* conv = op.as<ConvOp>()) return convolving(*conv);
  if (const auto* conv = op.as<Q8<ConvOp>>()) return convolving(conv->op);
  if (const auto* pool = op.as<MaxPoolOp>())
    return sliding(pool->window.sliding, pool->window.kernel[0]);
  const bool isBytes = result.dtype != DType::Int16 && !task.operands.empty() &&
                       schedule.values[task.operands[0]].dtype == DType::Int8;
  if (const auto* pool = op.as<Q8<AvgPoolOp>>(); pool != nullptr && isBytes)
    return sliding(pool->op.window.sliding, pool->op.window.kernel[0]);

  if (task.isChain || worksByElements(schedule, task)) return Access{task.operands.size()};
  if (multipliesRows(op) && (task.kernel->traits().weightBytes == 0 ||
                             schedule.values[task.operands[1]].dims.rank() > 2)) {
    return std::nullopt;
  }
  return worksByRows(schedule, task) ? std::optional(Access{1}) : std::nullopt;
}

bool Stripes::append(const Schedule& schedule, const Uses& uses, const Task& task) {
  const std::optional<Access> access = accessOf(schedule, task);
  const bool hasSiblings =
      readsQuantizedRows(schedule, task) && uses.soleReaderOf(task.operands[0]) == nullptr;
  if (!access || hasSiblings) return false;
  const Dims& dims = schedule.values[task.result].dims;
  if (members_.empty()) {
    rank_ = dims.rank();
    axis_ = rank_ == 2 ? 0 : 1;
    items_ = dims.product(0, axis_);
    members_.push_back({&task, *access, 0});
    return true;
  }
  if (dims.rank() != rank_ || dims.product(0, axis_) != items_) return false;

  const Task& previous = *members_.back().task;
  Member member{&task, *access, members_.back().section};
  for (size_t i = 0; i < task.operands.size(); ++i) {
    const Task* writer = uses.writerOf(task.operands[i]);
    if (writer == nullptr || writer < members_[0].task) continue;
    if (i >= access->striped) return false;
    member.writers[i] = writer - members_[0].task;
  }
  if (access->window && member.writers[0]) {
    const auto endsHere = [&](const Member& other) {
      return !uses.outlives(other.task->result, other.task == &previous ? task : previous);
    };
    if (++member.section == kMaxSections || task.operands[0] != previous.result ||
        bytesOf(schedule.values[previous.result]) / items_ < leastSectionBytes() ||
        !std::all_of(members_.begin(), members_.end(), endsHere)) {
      return false;
    }
  } else if (dims[axis_] != schedule.values[previous.result].dims[axis_]) {
    return false;
  }
  members_.push_back(member);
  return true;
}

/// Chooses the number of stripes.
bool Stripes::divide(const Schedule& schedule, const Uses& uses, int64_t stripeBytes) {
  const Member& last = members_.back();
  // A window by itself gains too, since it copies only a stripe of its image to pad it.
  const bool isLinked = std::any_of(last.writers.begin(), last.writers.end(),
                                    [](auto writer) { return writer.has_value(); });
  if (members_.size() == 1 ? !last.access.window : !isLinked) return false;
  height_ = schedule.values[last.task->result].dims[axis_];
  rowStep_ = 1;
  int64_t largest = 0;
  int64_t elements = 0;
  int64_t weights = 0;
  int64_t productRows = kMaxElements;
  for (Member& member : members_) {
    const TensorView& result = schedule.values[member.task->result];
    const KernelTraits traits = member.task->kernel->traits();
    member.escapes = uses.outlives(member.task->result, *last.task);
    largest = std::max(largest, bytesOf(result) / items_);
    largest = std::max(
        largest, bytesOf(schedule.values[member.task->operands[0]]) / items_ * traits.copyWidth);
    elements += result.elements() / items_;
    weights += traits.weightBytes;
    if (member.section == last.section) rowStep_ = std::max(rowStep_, traits.rowStep);
    if (traits.weightBytes > 0)
      productRows = std::min(productRows, result.dims.product(axis_, rank_ - 1));
  }
  if (largest < kShortStripeBytes) return false;
  const int64_t threads = schedule.threads;
  if (weights > mostWeightBytes()) {
    // Reading the weights again for each item still beats writing out and reading a whole batch.
    stripes_ = 1;
    stripeElements_ = elements;
    return weights <= 2 * largest && productRows >= kMinProductRows && items_ > 1 &&
           (items_ % threads == 0 || items_ >= 4 * threads);
  }
  const int64_t needed = divideUp(largest, weights > 0 ? stripeBytes : kShortStripeBytes);
  stripes_ = items_ >= 4 * threads ? needed : roundUp(needed, threads / std::gcd(items_, threads));
  stripes_ = std::min(stripes_, divideUp(height_, rowStep_));
  stripeElements_ = elements / stripes_;
  return items_ * stripes_ >= std::max<int64_t>(threads, 2) &&
         productRows / stripes_ >= kMinProductRows;
}

/// Whether every window has rows to read in every stripe, and few are read or computed twice.
bool Stripes::overlapsLittle(std::span<const TensorView> values) const {
  for (const Member& member : members_) {
    if (!member.access.window) continue;
    const int64_t height = values[member.task->operands[0]].dims[axis_];
    int64_t total = 0;
    for (int64_t stripe = 0; stripe < stripes_; ++stripe) {
      const Rows read =
          member.access.window->inputsOf(rowsOf(values, stripe)[member.section], height);
      if (read.end <= read.first) return false;
      total += read.end - read.first;
    }
    // Rows from outside are at most copied again.
    if (total > (member.writers[0] ? height + height / 10 : 2 * height)) return false;
  }
  return true;
}

/// Places a thread's buffers.
void Stripes::layOut(std::span<const TensorView> values) {
  // Member i has its result in buffer 2i and its scratch in buffer 2i + 1.
  std::vector<Lifetime> buffers;
  for (size_t index = 0; index < members_.size(); ++index) {
    for (const std::optional<size_t>& writer : members_[index].writers) {
      if (writer) buffers[2 * *writer].last = index;
    }
    buffers.insert(buffers.end(), 2, {0, index, index});
  }
  for (int64_t stripe = 0; stripe < stripes_; ++stripe) {
    const Sections sections = rowsOf(values, stripe);
    for (size_t index = 0; index < members_.size(); ++index) {
      const Member& member = members_[index];
      const Call call = callOf(member, values, 0, sections, nullptr);
      const auto grow = [&](size_t buffer, size_t bytes) {
        buffers[buffer].bytes = std::max(buffers[buffer].bytes, bytes);
      };
      if (!member.escapes) grow(2 * index, call.result.bytes());
      grow(2 * index + 1,
           member.task->kernel->scratchBytes({call.inputs.data(), member.task->operands.size()},
                                             call.result.dims, 1));
    }
  }
  const ArenaPlan plan = planArena(buffers);
  for (size_t index = 0; index < members_.size(); ++index) {
    members_[index].bufferOffset = plan.offsets[2 * index];
    members_[index].scratchOffset = plan.offsets[2 * index + 1];
  }
  threadBytes_ = alignUp(plan.bytes);
}

bool Stripes::mayHelp(const Schedule& schedule) {
  return std::ranges::any_of(schedule.tasks, [&](const Task& task) {
    if (task.kernel == nullptr || task.operands.empty()) return false;
    const int64_t copy =
        bytesOf(schedule.values[task.operands[0]]) * task.kernel->traits().copyWidth;
    return std::max(bytesOf(schedule.values[task.result]), copy) >= kShortStripeBytes;
  });
}

std::optional<Stripes> Stripes::find(const Schedule& schedule, const Uses& uses, size_t first) {
  Stripes stripes;
  const size_t end = std::min(first + kMaxTasks, schedule.tasks.size());
  while (first < end && stripes.append(schedule, uses, schedule.tasks[first])) ++first;
  for (; !stripes.members_.empty(); stripes.members_.pop_back()) {
    for (const int64_t count : kStripesInCache) {
      if (!stripes.divide(schedule, uses, kernels::secondCacheBytes() / count) ||
          !stripes.overlapsLittle(schedule.values))
        continue;
      stripes.layOut(schedule.values);
      return stripes;
    }
  }
  return std::nullopt;
}

Stripes::Sections Stripes::rowsOf(std::span<const TensorView> values, int64_t stripe) const {
  const auto start = [&](int64_t index) {
    return std::min(divideUp(height_, rowStep_) * index / stripes_ * rowStep_, height_);
  };
  Sections sections{};
  sections[members_.back().section] = {start(stripe), start(stripe + 1)};
  for (size_t index = members_.size() - 1; index > 0; --index) {
    const Member& member = members_[index];
    if (member.section == members_[index - 1].section) continue;
    sections[member.section - 1] = member.access.window->inputsOf(
        sections[member.section], values[member.task->operands[0]].dims[axis_]);
  }
  return sections;
}

Stripes::Call Stripes::callOf(const Member& member, std::span<const TensorView> values,
                              int64_t item, const Sections& sections, std::byte* scratch) const {
  // An axis that the value lacks, or along which it is broadcast, stays as it is.
  const auto stripeOf = [&](ValueId value, Rows rows, const Member* writer, bool mayBroadcast) {
    TensorView view = values[value];
    Dims& dims = view.dims;
    const int axis = axis_ - (rank_ - dims.rank());
    int64_t first = 0;
    if (axis == 1 && dims[0] > 1) first = item * dims.product(1, rank_);
    if (axis == 1) dims[0] = 1;
    if (axis >= 0 && (dims[axis] > 1 || !mayBroadcast)) {
      first += rows.first * dims.product(axis + 1, dims.rank());
      dims[axis] = rows.end - rows.first;
    }
    if (scratch == nullptr) return view;
    view.data = writer != nullptr && !writer->escapes
                    ? scratch + writer->bufferOffset
                    : kernels::bytesOf(view) + first * kernels::widthOf(view.dtype);
    return view;
  };

  const Task& task = *member.task;
  const Rows rows = sections[member.section];
  Call call{.inputs = {}, .result = stripeOf(task.result, rows, &member, false)};
  Rows read = rows;
  if (const std::optional<Window>& window = member.access.window) {
    read = window->inputsOf(rows, values[task.operands[0]].dims[axis_]);
    call.skippedPadding = rows.first * window->stride - read.first;
  }
  for (size_t i = 0; i < task.operands.size(); ++i) {
    const Member* writer = member.writers[i] ? &members_[*member.writers[i]] : nullptr;
    call.inputs[i] = i < member.access.striped
                         ? stripeOf(task.operands[i], read, writer, !member.access.window)
                         : values[task.operands[i]];
  }
  return call;
}

void Stripes::run(std::span<const TensorView> values, std::byte* scratch, ThreadPool& pool,
                  Alarms& alarms, WorkTimes times) const {
  kernels::forEachItem(pool, items_ * stripes_, stripeElements_, [&](int64_t index, int thread) {
    const Sections sections = rowsOf(values, index % stripes_);
    std::byte* mine = scratch + thread * threadBytes_;
    for (const Member& member : members_) {
      const Task& task = *member.task;
      const Clock::time_point start = times.empty() ? Clock::time_point() : Clock::now();
      const Call call = callOf(member, values, index / stripes_, sections, mine);
      [[maybe_unused]] const Status status =
          task.kernel->run({.op = task.op,
                            .inputs = {call.inputs.data(), task.operands.size()},
                            .resultDims = call.result.dims,
                            .result = const_cast<void*>(call.result.data),
                            .scratch = mine + member.scratchOffset,
                            .pool = serialPool(),
                            .skippedPadding = call.skippedPadding,
                            .alarms = &alarms});
      assert(status.ok());
      if (times.empty()) continue;
      (task.steps.empty() ? times.back() : times[task.steps[0]]) +=
          std::chrono::nanoseconds(Clock::now() - start).count();
    }
  });
}

}  // namespace q8c::schedule
