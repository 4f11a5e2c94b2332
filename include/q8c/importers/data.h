#pragma once

#include <functional>

#include "q8c/runtime/signature.h"

#pragma GCC visibility push(default)

namespace q8c {

/// One tensor for each input, or for each output.
using Call = std::vector<Tensor>;

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// One or more samples, by the names of the inputs. The next batch may reuse their memory.
struct Batch {
  std::vector<NamedTensor> arrays;
  /// A class for each prediction.
  std::optional<Tensor> labels{};
};

/// Samples to calibrate or measure on: files, or else a stream that is read once.
struct Data {
  /// Gives nothing after the last batch.
  using Stream = std::function<Result<std::optional<Batch>>(const Signature& signature)>;

  /// A file of arrays or an image, or a folder of either: docs/data.md.
  std::string path{};
  /// The method that they are for. A model of one method needs no name.
  std::string method{};
  Stream next{};
  /// How many batches the stream has; 0 if that is unknown.
  size_t count = 0;

  /// A stream of these calls.
  static Data of(std::vector<Call> calls, std::string method = {});
};

}  // namespace q8c

#pragma GCC visibility pop
