#pragma once

#include "q8c/runtime/buffer.h"
#include "runtime/execution/schedule/siblings.h"
#include "runtime/execution/schedule/stripes.h"

namespace q8c::schedule {

/// What all threads finish before any goes on: one task, or several as siblings or in stripes.
struct Stage {
  std::span<const Task> tasks;
  std::optional<Siblings> siblings{};
  std::optional<Stripes> stripes{};
  std::vector<size_t> steps{};
  std::vector<TensorView> inputs{};
  std::byte* scratch = nullptr;

  [[nodiscard]] Status run(std::span<TensorView> values, ThreadPool& pool, Alarms& alarms,
                           const InnerWatcher* inner, WorkTimes times);
};

/// A schedule whose tasks are final, with a place for each buffer in an arena.
class Stages {
 public:
  /// Unless it `fuses`, each step is a stage.
  Stages(Schedule schedule, bool fuses);

  [[nodiscard]] size_t arenaBytes() const { return arenaBytes_; }
  void placeIn(std::byte* arena);
  /// Has the first kept values computed in these buffers, where they can be, and the rest in the
  /// arena.
  void placeOutputs(std::byte* arena, std::span<const Buffer> buffers);

  [[nodiscard]] std::span<TensorView> values() { return schedule_.values; }
  /// The value of an output, or after those of a next state.
  [[nodiscard]] const TensorView& kept(size_t index) const {
    return schedule_.values[schedule_.kept[index]];
  }
  [[nodiscard]] const Ints& sizes() const { return schedule_.sizes; }
  [[nodiscard]] bool fuses() const { return fuses_; }
  [[nodiscard]] const std::map<size_t, double>& shares() const { return schedule_.shares; }
  [[nodiscard]] std::span<Stage> all() { return stages_; }

 private:
  [[nodiscard]] size_t scratchBytesOf(Stage& stage) const;
  void planBuffers();

  Schedule schedule_;
  bool fuses_;
  std::vector<Stage> stages_;
  /// The values that have a buffer. Their offsets come first, and then those of the stages'
  /// scratch.
  std::vector<ValueId> stored_;
  std::vector<size_t> offsets_;
  /// For each kept value, the one in `stored_` whose buffer it fills, if any.
  std::vector<std::optional<size_t>> bufferOfKept_;
  size_t arenaBytes_ = 0;
};

}  // namespace q8c::schedule
