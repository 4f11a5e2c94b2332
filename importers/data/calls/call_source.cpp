#include "importers/data/calls/call_source.h"

#include "support/messages/option_names.h"

namespace q8c {

Result<Predictions> Predictions::of(const Call& call, const Signature& signature) {
  if (signature.outputs.empty()) return makeError("the model has no output to check labels with");
  const Bindings sizes = Q8C_TRY(signature.bind(std::vector<TensorView>(call.begin(), call.end())));
  const TensorType type = signature.outputs[0].type.bind(sizes);
  const Dims dims = type.exampleDims();
  if (!isFloat(type.dtype)) return Predictions{dims};
  if (dims.rank() == 0 || dims.back() < 2) {
    return optionError(
        "labels need a score for each class on the first output's last axis, but it is {}; "
        "choose another with `outputs`",
        type.str());
  }
  return Predictions{Dims({dims.begin(), dims.end() - 1}), dims.back()};
}

Status checkClasses(Labels labels, int64_t classes) {
  for (const int64_t label : labels) {
    if (label >= classes) {
      return makeError("has the label {}, but the model's classes are 0 to {}", label, classes - 1);
    }
  }
  return {};
}

}  // namespace q8c
