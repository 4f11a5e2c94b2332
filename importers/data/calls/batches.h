#pragma once

#include <functional>

#include "importers/data/calls/call_source.h"

namespace q8c {

/// Calls from batches that can be read only once, and whose memory the next may reuse. It keeps
/// copies of the first calls, and those are all that a later pass visits.
class Batches final : public CallSource {
 public:
  struct Options {
    /// For errors.
    std::string name;
    DataLimits limits{};
    size_t keptCalls = 0;
    /// Of the batches; 0 if it is unknown.
    size_t count = 0;
  };

  Batches(Data::Stream next, Options options)
      : next_(std::move(next)), options_(std::move(options)) {}

  /// Says how the model may be sampled, before the first batch is read. To spread a limit, it reads
  /// all batches at once and keeps the chosen samples.
  void setSampling(Sampling sampling, Warn warn) const;

  [[nodiscard]] Status forEachCall(const Signature& signature,
                                   FunctionRef<Status(const Item&)> visit) const override;
  /// No more than it keeps. Reads only as far as it must.
  [[nodiscard]] Result<std::vector<Call>> firstCalls(const Signature& signature,
                                                     size_t count) const;

 private:
  Status keepSpreadSamples(const Signature& signature) const;
  Status readNext(const Signature& signature, FunctionRef<Status(const Item&)> visit) const;
  Status visitBatch(const Batch& batch, const Signature& signature,
                    FunctionRef<Status(const Item&)> visit) const;

  Data::Stream next_;
  mutable Options options_;
  mutable Warn warn_;
  mutable std::vector<LabelledCall> kept_;
  mutable size_t read_ = 0;
  mutable int64_t samples_ = 0;
  mutable bool hasEnded_ = false;
};

}  // namespace q8c
