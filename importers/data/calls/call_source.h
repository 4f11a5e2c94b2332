#pragma once

#include "importers/data/calls/calls.h"
#include "q8c/runtime/function_ref.h"

namespace q8c {

/// A class for each prediction, that is for each row of the first output's last axis, or for each
/// of its elements if it holds integers. A negative label marks a prediction that does not count.
using Labels = std::span<const int64_t>;

struct LabelledCall {
  Call inputs;
  std::vector<int64_t> labels{};
};

/// Calls to calibrate or measure on, perhaps with labels.
class CallSource {
 public:
  struct Item {
    const Call& inputs;
    /// Empty unless the data has labels.
    Labels labels;
    /// The share of the data that has been visited once this call is.
    double done;
    const CallGroup& group;
    /// The file or batch that the call is from.
    std::string_view place{};
    /// Of the call in its group.
    size_t index = 0;
  };

  virtual ~CallSource() = default;

  /// Fails if labels do not go with the first output's predictions.
  [[nodiscard]] virtual Status forEachCall(const Signature& signature,
                                           FunctionRef<Status(const Item&)> visit) const = 0;
};

/// What a call's labels are compared with.
struct Predictions {
  Dims dims;
  int64_t classes = kUnbounded;

  static Result<Predictions> of(const Call& call, const Signature& signature);
};

Status checkClasses(Labels labels, int64_t classes);

}  // namespace q8c
