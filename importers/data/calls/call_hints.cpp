#include "importers/data/calls/call_hints.h"

#include "support/messages/option_names.h"

namespace q8c {
namespace {

std::string layoutHint(const Dims& dims, const Port& port) {
  if (dims.rank() < 3 || port.type.rank() < 3) return "";
  const auto admits = [&](int first, int second, int third) {
    const int64_t* last = dims.end() - 3;
    return admitsLastAxes(port.type, std::array{last[first], last[second], last[third]});
  };
  if (admits(0, 1, 2)) return "";
  if (admits(2, 0, 1)) {
    return fmt::format(
        "; '{}' seems to have its channels last (NHWC), but the model takes them first (NCHW), as "
        "numpy.moveaxis(array, -1, -3) gives them",
        port.name);
  }
  if (!admits(1, 2, 0)) return "";
  return fmt::format(
      "; '{}' seems to have its channels first (NCHW), but the model takes them last (NHWC), as "
      "numpy.moveaxis(array, -3, -1) gives them",
      port.name);
}

std::string typeHint(const Tensor& array, const Port& port) {
  if (isFloat(array.dtype) || !isFloat(port.type.dtype)) return "";
  bool holdsBytes = array.dtype != DType::Bool && array.dims.rank() >= 3;
  for (int64_t i = 0; holdsBytes && i < array.elements(); ++i)
    holdsBytes = array.valueAt(i) >= 0 && array.valueAt(i) <= 255;
  if (array.dtype != DType::Uint8 && !holdsBytes)
    return fmt::format("; save '{}' as floats", port.name);
  return withOptions(
      "; '{}' seems to hold raw pixels from 0 to 255, so scale and normalize it as in training, "
      "or give the images themselves with `mean` and `std`",
      port.name);
}

}  // namespace

bool admitsLastAxes(const TensorType& type, std::span<const int64_t> sizes) {
  return sizes.size() <= type.shape.size() &&
         std::equal(sizes.rbegin(), sizes.rend(), type.shape.rbegin(),
                    [](int64_t given, const Size& size) { return !provablyDiffer(given, size); });
}

std::string hintFor(const Call& arrays, const Signature& signature) {
  std::string hint;
  for (size_t i = 0; i < arrays.size() && hint.empty(); ++i) {
    const Port& port = signature.inputs[i];
    hint = layoutHint(arrays[i].dims, port);
    hint += typeHint(arrays[i], port);
  }
  return hint;
}

}  // namespace q8c
