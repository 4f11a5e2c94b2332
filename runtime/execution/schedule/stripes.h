#pragma once

#include "runtime/execution/schedule/schedule.h"
#include "runtime/execution/schedule/work_times.h"

namespace q8c::schedule {

/// Runs a sequence of tasks stripe by stripe: a few rows of an image or a few tokens go through
/// them all on one thread, so what passes between them stays in that core's cache.
///
/// Each tensor is seen as [items, rows, ...], or as [rows, columns]. A window that reads from
/// within the sequence starts a new section. The one before computes the rows that the window
/// reaches, so neighbouring stripes compute a few twice, and nothing outside may need its values.
class Stripes {
 public:
  /// False if all values are too small for stripes, which spares the search.
  static bool mayHelp(const Schedule& schedule);
  /// The longest sequence from the task `first` on that gains from stripes, if any.
  static std::optional<Stripes> find(const Schedule& schedule, const Uses& uses, size_t first);

  [[nodiscard]] size_t taskCount() const { return members_.size(); }
  /// Whether that task of the sequence writes its whole result, or only stripes in scratch.
  [[nodiscard]] bool writesResult(size_t member) const { return members_[member].escapes; }
  [[nodiscard]] size_t scratchBytes(int threads) const { return threadBytes_ * threads; }

  void run(std::span<const TensorView> values, std::byte* scratch, ThreadPool& pool, Alarms& alarms,
           WorkTimes times) const;

 private:
  static constexpr size_t kMaxOperands = 3;
  static constexpr size_t kMaxSections = 3;

  struct Rows {
    int64_t first;
    int64_t end;
  };
  /// Which rows an op's window reads.
  struct Window {
    int64_t stride = 1;
    int64_t padding = 0;
    int64_t reach = 1;

    [[nodiscard]] Rows inputsOf(Rows outputs, int64_t height) const;
  };
  /// How an op reads its operands. Those after `striped` it needs whole.
  struct Access {
    size_t striped;
    std::optional<Window> window{};
  };
  struct Member {
    const Task* task;
    Access access;
    size_t section;
    /// The members that write its operands.
    std::array<std::optional<size_t>, kMaxOperands> writers{};
    bool escapes = false;
    size_t bufferOffset = 0;
    size_t scratchOffset = 0;
  };
  using Sections = std::array<Rows, kMaxSections>;
  /// One task on one stripe.
  struct Call {
    std::array<TensorView, kMaxOperands> inputs;
    TensorView result;
    int64_t skippedPadding = 0;
  };

  static std::optional<Access> accessOf(const Schedule& schedule, const Task& task);
  [[nodiscard]] bool append(const Schedule& schedule, const Uses& uses, const Task& task);
  [[nodiscard]] bool divide(const Schedule& schedule, const Uses& uses, int64_t stripeBytes);
  [[nodiscard]] bool overlapsLittle(std::span<const TensorView> values) const;
  void layOut(std::span<const TensorView> values);

  [[nodiscard]] Sections rowsOf(std::span<const TensorView> values, int64_t stripe) const;
  /// Without `scratch`, it has sizes but no data.
  [[nodiscard]] Call callOf(const Member& member, std::span<const TensorView> values, int64_t item,
                            const Sections& sections, std::byte* scratch) const;

  std::vector<Member> members_;
  int rank_ = 0;
  int axis_ = 0;
  int64_t items_ = 0;
  /// Of the last section, and for each item.
  int64_t height_ = 0;
  int64_t rowStep_ = 1;
  int64_t stripes_ = 0;
  int64_t stripeElements_ = 0;
  size_t threadBytes_ = 0;
};

}  // namespace q8c::schedule
