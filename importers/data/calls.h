#pragma once

#include "importers/data/image_options.h"
#include "importers/data/stored_tensor.h"
#include "q8c/runtime/signature.h"

namespace q8c {

/// How data becomes calls. A bound of 0 means none.
struct DataLimits {
  /// The most samples in a call, where the model's batch size is dynamic.
  int64_t batch = 0;
  int64_t maxSamples = 0;
  /// For images, this counts batches.
  size_t maxFiles = 0;
  ImageOptions images{};
};

/// One tensor per input, or per output.
using Call = std::vector<Tensor>;

/// The calls that one data file holds, or one call on a batch of images.
struct CallGroup {
  enum class Joining : uint8_t { None, NewAxis, BatchAxis };

  Joining joining = Joining::None;
  std::vector<Call> calls{};
  int64_t samples = 1;
  /// Repeated images that follow the samples, to fill the batch.
  int64_t padding = 0;
  /// For BatchAxis: where each output has the batch.
  std::vector<std::optional<int>> outputAxes{};

  /// Joins the calls' outputs in the way that their inputs were joined.
  [[nodiscard]] Result<Call> join(const std::vector<Call>& outputs) const;
  /// For a batch of images: the part of its outputs that belongs to some of them.
  [[nodiscard]] Result<Call> samplesOf(const Call& outputs, int64_t first, int64_t count) const;
};

/// For each output, the axis that runs over a batch of this size, if there is one.
std::vector<std::optional<int>> batchAxesOf(const std::vector<Port>& outputs,
                                            const Size& batchSize);

/// Finds each input's array by name or position, and splits arrays that hold many samples.
/// Every call fits the signature.
Result<CallGroup> splitIntoCalls(const std::vector<NamedTensor>& arrays, const Signature& signature,
                                 const DataLimits& limits);

}  // namespace q8c
