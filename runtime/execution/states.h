#pragma once

#include <map>

#include "runtime/format/listing.h"

namespace q8c {

inline bool haveOneType(const TensorView& a, const TensorView& b) {
  return a.dtype == b.dtype && a.dims == b.dims;
}

/// For a state, or what a loop carries.
Status checkNextValue(const TensorView& value, const TensorView& next);

/// The state of a model, which the methods of one session share.
class States {
 public:
  /// Where each of the listing's states lies. Those that it has not met get their first values.
  std::vector<Tensor*> of(const Listing& listing);
  /// Gives each its first value again, perhaps in other memory.
  void reset();

 private:
  struct Entry {
    Tensor initial;
    bool startsAtZero;
    Tensor current{};

    void reset();
  };

  /// By name, or else by the method's name and the position in it.
  std::map<std::pair<std::string, size_t>, Entry> entries_;
};

/// Remembers what a call overwrites in place, so that a call that fails can leave no trace.
class Journal {
 public:
  /// Undoes the call's writes unless it has forgotten them, also if a watcher throws.
  class UndoOnExit {
   public:
    explicit UndoOnExit(Journal& journal) : journal_(journal) {}
    ~UndoOnExit() { journal_.undo(); }
    UndoOnExit(const UndoOnExit&) = delete;
    UndoOnExit& operator=(const UndoOnExit&) = delete;

   private:
    Journal& journal_;
  };

  void saveAll(const TensorView& state);
  /// Comes before a scatter into `state`. Positions outside it are left for the scatter to refuse.
  void save(const TensorView& state, std::span<const int64_t> positions);
  /// Puts back all that was saved, and forgets it.
  void undo();
  void forget();

 private:
  /// Adjacent elements, whose old bytes lie one run after another in `bytes_`.
  struct Run {
    std::byte* start;
    size_t bytes;
  };

  std::vector<Run> runs_;
  std::vector<std::byte> bytes_;
};

}  // namespace q8c
