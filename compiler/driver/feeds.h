#pragma once

#include "compiler/driver/job.h"
#include "compiler/search/target_judge.h"
#include "compiler/search/trials.h"
#include "importers/data/calls/batches.h"

namespace q8c {

/// Enough for a steady figure of the error without doubling the time that calibration took.
constexpr size_t kComparedCalls = 16;

/// The user's data for one method, to be cut and sampled as that method allows.
class Feed {
 public:
  enum class Purpose : uint8_t { Calibration, Validation };

  static Result<std::vector<Feed>> of(const std::vector<Data>& all, Purpose purpose,
                                      const Module& model, Job& job);

  /// Without labels, unless it is a stream that has them.
  [[nodiscard]] Result<std::shared_ptr<const CallSource>> open(const Warn& warn) const;
  /// A file of labels, or else none for the data's class folders. `warnOfData` may be empty.
  [[nodiscard]] Result<std::shared_ptr<const CallSource>> openLabelled(const std::string& labels,
                                                                       const Warn& warnOfData,
                                                                       const Warn& warn) const;
  /// Up to kComparedCalls.
  [[nodiscard]] Result<std::vector<Call>> firstCalls() const;

  size_t method;
  Signature signature;
  std::string path;
  DataLimits limits;
  /// Null for files.
  std::shared_ptr<const Batches> batches{};
};

/// Puts a method that reads another's state after that one. If that has no data, it drops the
/// reader's too and says so, since the first value of a state says nothing of its range.
void orderByState(std::vector<Feed>& feeds, const Module& model, Job& job);

/// The first calls of each feed, in order.
Result<std::vector<MethodCall>> firstCallsOf(std::span<const Feed> feeds);

}  // namespace q8c
