#pragma once

#include <map>

#include "importers/data/calls/call_source.h"

namespace q8c {

/// Keeps copies of `limits.maxSamples` samples that lie evenly over the calls it is shown, however
/// many those are. A batch is taken apart only if the model keeps its samples apart; otherwise it
/// counts whole, and the limit is rounded up.
class SamplePool {
 public:
  struct Chosen : LabelledCall {
    /// For errors.
    std::string place;
  };

  /// The signature must outlive the pool.
  SamplePool(const Signature& signature, DataLimits limits);

  void offer(const CallSource::Item& item);
  /// Empties the pool into calls, in the order of the data.
  [[nodiscard]] Result<std::vector<Chosen>> takeCalls(const Warn& warn);

 private:
  /// What is chosen or left out as one: a row of a batch, or a whole call.
  struct Piece : Chosen {
    uint64_t index;
    int64_t samples;
    bool isRow;
  };

  [[nodiscard]] bool hasBatch(size_t input) const;
  [[nodiscard]] bool admits(uint64_t index) const;
  void add(Piece piece);
  [[nodiscard]] bool canJoin(const Piece& a, const Piece& b) const;
  [[nodiscard]] Chosen join(std::span<const Piece> rows) const;

  const Signature& signature_;
  DataLimits limits_;
  /// Of a call that is joined from rows.
  Size::Range rows_{1, 1};
  std::map<uint64_t, Piece> byRank_;
  int64_t samples_ = 0;
  uint64_t offered_ = 0;
};

}  // namespace q8c
