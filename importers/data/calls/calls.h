#pragma once

#include <functional>
#include <map>

#include "importers/data/formats/stored_tensor.h"
#include "q8c/importers/image_options.h"
#include "q8c/runtime/signature.h"

namespace q8c {

using Warn = std::function<void(const std::string& message)>;

/// What may be done to a model's samples without changing their meaning.
struct Sampling {
  /// Whether a limit draws on all of the data. Otherwise it takes the first samples.
  bool spreads = false;
  /// The size of the inputs' first axis, if the model keeps the entries of that axis apart. An
  /// export may have a symbol of its own for each input's.
  std::vector<Size> independentBatch{};

  [[nodiscard]] bool isBatch(const Size& size) const {
    return std::find(independentBatch.begin(), independentBatch.end(), size) !=
           independentBatch.end();
  }
};

/// Keeps a call's activations modest when the model would allow a far larger batch.
constexpr int64_t kDefaultBatch = 32;

/// How data becomes calls. A bound of 0 means none.
struct DataLimits {
  /// The most samples in a call, where the model's batch size is dynamic.
  int64_t batch = 0;
  int64_t maxSamples = 0;
  /// For images, this counts batches.
  size_t maxFiles = 0;
  ImageOptions images{};
  Sampling sampling{};

  /// Whether the calls are all the data, for a SamplePool to choose among.
  [[nodiscard]] bool feedsPool() const { return sampling.spreads && maxSamples > 0; }
};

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
  /// For BatchAxis of arrays: an input that has the batch on its first axis.
  size_t leader = 0;
  /// For a SamplePool, by the index of a call that is short of rows: how many repeats fill it.
  std::map<size_t, int64_t> repeats{};

  // Of the calls on arrays.
  [[nodiscard]] int64_t samplesIn(size_t call) const;
  [[nodiscard]] int64_t repeatsIn(size_t call) const {
    return repeats.contains(call) ? repeats.at(call) : 0;
  }
  /// How many of a call's predictions are for its samples, and not for the repeats.
  [[nodiscard]] int64_t ofSamples(size_t call, int64_t predictions) const;
  /// Joins the calls' outputs in the way that their inputs were joined.
  [[nodiscard]] Result<Call> join(const std::vector<Call>& outputs) const;
  /// For a batch of images: the part of its outputs that belongs to some of them.
  [[nodiscard]] Result<Call> samplesOf(const Call& outputs, int64_t first, int64_t count) const;
};

/// For each output, the axis that runs over a batch of this size, if there is one.
std::vector<std::optional<int>> batchAxesOf(const std::vector<Port>& outputs,
                                            const Size& batchSize);

/// The array for an input, found by name or position; or null.
const NamedTensor* arrayFor(size_t input, const std::vector<NamedTensor>& arrays,
                            const Signature& signature);

/// Joins tensors along their first axis, in which alone they differ.
Tensor concatenate(std::span<const Tensor> parts);

/// Finds each input's array, and splits arrays that hold many samples.
/// Every call fits the signature.
Result<CallGroup> splitIntoCalls(const std::vector<NamedTensor>& arrays, const Signature& signature,
                                 const DataLimits& limits);

}  // namespace q8c
