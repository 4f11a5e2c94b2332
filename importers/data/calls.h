#pragma once

#include "importers/data/stored_tensor.h"
#include "runtime/signature.h"

namespace q8c {

/// Bounds on the work; 0 means none.
struct DataLimits {
  /// The most samples in a call, where the model's batch size is dynamic.
  int64_t batch = 0;
  int64_t maxSamples = 0;
  size_t maxFiles = 0;
};

/// One tensor per input, or per output.
using Call = std::vector<Tensor>;

/// The calls that one data file holds.
struct CallGroup {
  enum class Joining : uint8_t { None, NewAxis, BatchAxis };

  Joining joining = Joining::None;
  std::vector<Call> calls{};
  int64_t samples = 1;
  /// For BatchAxis: where each output has the batch.
  std::vector<std::optional<int>> outputAxes{};

  /// Joins the calls' outputs in the way that their inputs were joined.
  [[nodiscard]] Result<Call> join(const std::vector<Call>& outputs) const;
};

/// Finds each input's array by name or position, and splits arrays that hold many samples.
/// Every call fits the signature.
Result<CallGroup> splitIntoCalls(const std::vector<NamedTensor>& arrays, const Signature& signature,
                                 const DataLimits& limits);

}  // namespace q8c
