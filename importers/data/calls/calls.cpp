#include "importers/data/calls/calls.h"

#include <algorithm>

#include "importers/data/calls/call_hints.h"
#include "support/messages/option_names.h"
#include "support/text.h"

namespace q8c {
namespace {

constexpr int64_t kMostEmptySamples = 1 << 16;
constexpr size_t kMostNames = 16;

/// Integers of another width are fine as long as every value fits.
Result<Tensor> convertIntegers(const Tensor& array, const Port& port) {
  const DType wanted = port.type.dtype;
  if (array.dtype == wanted || isFloat(array.dtype) || isFloat(wanted)) return array;
  Tensor converted(wanted, array.dims);
  for (int64_t i = 0; i < array.elements(); ++i) {
    // One side is narrower than int64, so what fits both is exact in a double.
    const double value = array.valueAt(i);
    const bool fits = withStorageType(wanted, [&]<class T>(T) {
      const double most = wanted == DType::Bool ? 1 : double(std::numeric_limits<T>::max());
      if (value < double(std::numeric_limits<T>::lowest()) || value > most) return false;
      converted.mutableValues<T>()[i] = static_cast<T>(value);
      return true;
    });
    if (!fits)
      return makeError("input '{}' is {}, but {} is given", port.name, nameOf(wanted), value);
  }
  return converted;
}

/// One sample may lack its batch axis.
Tensor withBatchAxis(const Tensor& array, const TensorType& type) {
  if (array.dims.rank() + 1 != type.rank()) return array;
  Dims dims{1};
  for (const int64_t size : array.dims) dims.append(size);
  return admitsLastAxes(type, {dims.begin(), dims.end()}) ? array.reshaped(dims) : array;
}

Result<Call> matchInputs(const std::vector<NamedTensor>& arrays, const Signature& signature) {
  Call call;
  for (const Port& port : signature.inputs) {
    const NamedTensor* array = arrayFor(call.size(), arrays, signature);
    if (!array) {
      std::vector<std::string> names;
      for (const NamedTensor& other : arrays) {
        if (names.size() < kMostNames) names.push_back(other.name);
      }
      return makeError("has no array '{}' or 'arr_{}' for that input; its arrays are [{}{}]",
                       port.name, call.size(), joinWithCommas(names),
                       arrays.size() > kMostNames ? ", ..." : "");
    }
    call.push_back(Q8C_TRY(convertIntegers(withBatchAxis(array->tensor, port.type), port)));
  }
  return call;
}

Status checkFit(const Call& call, const Signature& signature) {
  Q8C_TRY(signature.bind(std::vector<TensorView>(call.begin(), call.end())));
  return {};
}

int64_t bounded(int64_t count, int64_t limit) { return limit > 0 ? std::min(count, limit) : count; }

/// Arrays with an extra axis hold a sample per entry; the others go to every call.
Result<CallGroup> unstack(const Call& arrays, const Signature& signature, int64_t count,
                          const DataLimits& limits) {
  CallGroup group{.joining = CallGroup::Joining::NewAxis,
                  .samples = limits.feedsPool() ? count : bounded(count, limits.maxSamples)};
  for (int64_t sample = 0; sample < group.samples; ++sample) {
    Call& call = group.calls.emplace_back(arrays);
    for (size_t i = 0; i < call.size(); ++i) {
      const Dims& dims = arrays[i].dims;
      if (dims.rank() != signature.inputs[i].type.rank() + 1) continue;
      if (dims[0] != count) {
        return makeError("input '{}' has {} samples, but an earlier one has {}",
                         signature.inputs[i].name, dims[0], count);
      }
      call[i] = arrays[i].rows(sample, 1).reshaped(Dims({dims.begin() + 1, dims.end()}));
    }
  }
  return group;
}

/// The one axis of an output that grows in proportion to the batch, if there is one.
std::optional<int> batchAxisOf(const Shape& shape, const Size& batchSize) {
  if (batchSize.isConstant()) return shape.empty() ? std::nullopt : std::optional(0);
  const std::optional<Size::Linear> batch = batchSize.asLinear();
  if (!batch) return std::nullopt;
  std::optional<int> found;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const auto at = [&](int64_t value) { return shape[axis].bind({{batch->symbol, value}}); };
    if (at(1) == shape[axis]) continue;
    if (found || at(2) != at(1) * 2) return std::nullopt;
    found = axis;
  }
  return found;
}

/// An export may give two inputs' batches a symbol each, as it does for tokens and their mask. The
/// signature alone cannot tell that from an input that every call needs whole.
Status checkUntiedInputs(const Call& arrays, const Signature& signature, size_t leader,
                         const Sampling& sampling) {
  const Size& batchSize = signature.inputs[leader].type.shape[0];
  for (size_t i = 0; i < arrays.size(); ++i) {
    const TensorType& type = signature.inputs[i].type;
    if (type.rank() == 0 || type.rank() != arrays[i].dims.rank() || type.shape[0].isConstant() ||
        type.shape[0] == batchSize)
      continue;
    const bool hasSameRows = arrays[i].dims[0] == arrays[leader].dims[0];
    if (sampling.isBatch(batchSize)) {
      if (hasSameRows || !sampling.isBatch(type.shape[0])) continue;
      return makeError("input '{}' has {} samples, but '{}' has {}", signature.inputs[i].name,
                       arrays[i].dims[0], signature.inputs[leader].name, arrays[leader].dims[0]);
    }
    const auto hasThatAxis = [&](const Port& output) {
      return std::find(output.type.shape.begin(), output.type.shape.end(), type.shape[0]) !=
             output.type.shape.end();
    };
    if (!hasSameRows || batchSize.isConstant() || type.shape[0].example() != batchSize.example() ||
        std::any_of(signature.outputs.begin(), signature.outputs.end(), hasThatAxis))
      continue;
    return makeError(
        "inputs '{}' and '{}' both have {} rows, but the export does not say that they are one "
        "batch; "
        "export both with the same Dim, or give a folder with a file per call",
        signature.inputs[leader].name, signature.inputs[i].name, arrays[i].dims[0]);
  }
  return {};
}

/// Arrays with the leader's batch axis are cut along it; the others go to every call.
Result<CallGroup> cutIntoBatches(const Call& arrays, const Signature& signature, size_t leader,
                                 const DataLimits& limits) {
  const Size& batchSize = signature.inputs[leader].type.shape[0];
  const Size::Range range = batchSize.range();
  const int64_t rows = arrays[leader].dims[0];
  const int64_t wanted = limits.batch > 0 ? limits.batch : kDefaultBatch;
  const int64_t step = std::max<int64_t>(std::clamp(wanted, range.min, range.max), 1);
  CallGroup group{.joining = CallGroup::Joining::BatchAxis,
                  .samples = limits.feedsPool() ? rows : bounded(rows, limits.maxSamples),
                  .outputAxes = batchAxesOf(signature.outputs, batchSize),
                  .leader = leader};
  if (batchSize.isConstant() && group.samples < rows) {
    group.samples = std::max(group.samples - group.samples % step, step);
  }
  if (batchSize.isConstant() && group.samples % step != 0 && !limits.feedsPool()) {
    return makeError(
        "input '{}' has size {} on axis 0, but the model takes {}; give a multiple of {}, or "
        "export the model with a dynamic batch size",
        signature.inputs[leader].name, group.samples, signature.inputs[leader].type.str(), step);
  }
  if (group.samples > step) Q8C_TRY(checkUntiedInputs(arrays, signature, leader, limits.sampling));
  const auto isBatch = [&](const Size& size) {
    return size == batchSize ||
           (limits.sampling.isBatch(batchSize) && limits.sampling.isBatch(size));
  };
  for (int64_t first = 0; first < group.samples;) {
    const int64_t left = group.samples - first;
    int64_t count = std::min(step, left);
    // Leaves enough for a last call that meets the smallest batch size.
    if (left > count && left - count < range.min) count = std::max(left - range.min, range.min);
    const int64_t repeats = limits.feedsPool() ? std::max<int64_t>(range.min - count, 0) : 0;
    if (repeats > 0) group.repeats[group.calls.size()] = repeats;
    Call& call = group.calls.emplace_back(arrays);
    for (size_t i = 0; i < call.size(); ++i) {
      const Shape& shape = signature.inputs[i].type.shape;
      if (!shape.empty() && isBatch(shape[0]) && call[i].dims.rank() > 0 &&
          call[i].dims[0] == rows) {
        std::vector<Tensor> parts(1 + repeats, arrays[i].rows(first, 1));
        parts[0] = arrays[i].rows(first, count);
        call[i] = repeats > 0 ? concatenate(parts) : parts[0];
      }
    }
    first += count;
  }
  return group;
}

Result<CallGroup> split(const Call& arrays, const Signature& signature, const DataLimits& limits) {
  for (size_t i = 0; i < arrays.size(); ++i) {
    // Empty samples take no room in a file, so it could claim any number.
    if (arrays[i].elements() == 0 && arrays[i].dims[0] > kMostEmptySamples)
      return makeError("input '{}' has {} samples, all empty", signature.inputs[i].name,
                       arrays[i].dims[0]);
  }
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].dims.rank() == signature.inputs[i].type.rank() + 1) {
      return unstack(arrays, signature, arrays[i].dims[0], limits);
    }
  }
  CallGroup whole{.calls = {arrays}};
  for (size_t i = 0; i < arrays.size(); ++i) {
    const TensorType& type = signature.inputs[i].type;
    if (type.rank() == 0 || type.rank() != arrays[i].dims.rank()) continue;
    const int64_t rows = arrays[i].dims[0];
    const bool dynamic = !type.shape[0].isConstant();
    DataLimits cut = limits;
    if (cut.batch == 0 && limits.sampling.isBatch(type.shape[0])) cut.batch = kDefaultBatch;
    if (cut.batch == 0 && bounded(rows, limits.maxSamples) < rows) cut.batch = limits.maxSamples;
    const bool limited = bounded(bounded(rows, cut.batch), cut.maxSamples) < rows;
    // The short end of the data is no fault where only some samples are wanted.
    const bool isShort =
        limits.feedsPool() && i == 0 && rows > 0 && rows < type.shape[0].range().min;
    if (rows > type.shape[0].range().max || (dynamic && limited) || isShort)
      return cutIntoBatches(arrays, signature, i, cut);
    if (dynamic || limits.sampling.isBatch(type.shape[0]))
      whole.samples = std::max(whole.samples, rows);
  }
  return whole;
}

Result<CallGroup> splitToFit(const Call& matched, const Signature& signature,
                             const DataLimits& limits) {
  CallGroup group = Q8C_TRY(split(matched, signature, limits));
  if (group.calls.empty()) return makeError("holds no samples");
  // Only the last calls can differ in size from the first.
  for (const Call* call : {&group.calls.front(), &group.calls.back()}) {
    const Status fit = checkFit(*call, signature);
    if (fit.ok()) continue;
    if (group.joining == CallGroup::Joining::None) return fit.error();
    const bool isExplained =
        group.joining == CallGroup::Joining::NewAxis || !hintFor(matched, signature).empty();
    return makeError(
        "read as {} samples: {}{}", group.samples, fit.error().message,
        isExplained ? "" : "; without a common batch axis, stack samples on a new one");
  }
  return group;
}

Result<Tensor> joinOutput(const std::vector<Call>& outputs, size_t index, const CallGroup& group) {
  const Tensor& first = outputs[0][index];
  const bool stacking = group.joining == CallGroup::Joining::NewAxis;
  const Error mismatch = makeError(
      "output {} is {} for one call, so the calls' outputs cannot be joined as the inputs were; "
      "give a folder with a file per call",
      index, first.type().str());
  if (stacking ? first.dims.rank() == kMaxRank : !group.outputAxes[index]) return mismatch;
  const int axis = stacking ? 0 : *group.outputAxes[index];
  const auto dimsOf = [&](const Tensor& part) {
    Dims dims = stacking ? Dims{1} : Dims();
    for (const int64_t size : part.dims) dims.append(size);
    return dims;
  };

  Dims dims = dimsOf(first);
  dims[axis] = 0;
  for (const Call& call : outputs) {
    Dims part = dimsOf(call[index]);
    part[axis] = dims[axis] += part[axis];
    if (part != dims) return mismatch;
  }
  // An output such as [batch * anchors, 4] has a fixed number of rows per sample.
  if (dims[axis] % group.samples != 0) return mismatch;

  Tensor joined(first.dtype, dims);
  auto* out = static_cast<std::byte*>(joined.mutableData());
  const size_t runs = dims.product(0, axis);
  for (size_t run = 0; run < runs; ++run) {
    for (const Call& call : outputs) {
      const size_t bytes = call[index].bytes() / runs;
      out = std::copy_n(static_cast<const std::byte*>(call[index].data) + run * bytes, bytes, out);
    }
  }
  return joined;
}

Tensor sliceAlong(const Tensor& tensor, int axis, int64_t first, int64_t count) {
  Dims dims = tensor.dims;
  dims[axis] = count;
  Tensor part(tensor.dtype, dims);
  const size_t entryBytes = dims.product(axis + 1, dims.rank()) * byteWidth(tensor.dtype);
  const auto* in = static_cast<const std::byte*>(tensor.data);
  auto* out = static_cast<std::byte*>(part.mutableData());
  for (int64_t run = 0; run < dims.product(0, axis); ++run) {
    out = std::copy_n(in + (run * tensor.dims[axis] + first) * entryBytes, count * entryBytes, out);
  }
  return part;
}

}  // namespace

std::vector<std::optional<int>> batchAxesOf(const std::vector<Port>& outputs,
                                            const Size& batchSize) {
  std::vector<std::optional<int>> axes;
  axes.reserve(outputs.size());
  for (const Port& output : outputs) axes.push_back(batchAxisOf(output.type.shape, batchSize));
  return axes;
}

const NamedTensor* arrayFor(size_t input, const std::vector<NamedTensor>& arrays,
                            const Signature& signature) {
  for (const std::string& name : {signature.inputs[input].name, fmt::format("arr_{}", input)}) {
    for (const NamedTensor& array : arrays) {
      if (array.name == name) return &array;
    }
  }
  return arrays.size() == 1 && signature.inputs.size() == 1 ? arrays.data() : nullptr;
}

Tensor concatenate(std::span<const Tensor> parts) {
  Dims dims = parts[0].dims;
  for (const Tensor& part : parts.subspan(1)) dims[0] += part.dims[0];
  Tensor whole(parts[0].dtype, dims);
  auto* out = static_cast<std::byte*>(whole.mutableData());
  for (const Tensor& part : parts)
    out = std::copy_n(static_cast<const std::byte*>(part.data), part.bytes(), out);
  return whole;
}

int64_t CallGroup::samplesIn(size_t call) const {
  if (joining == Joining::None) return samples;
  return joining == Joining::NewAxis ? 1 : calls[call][leader].dims[0] - repeatsIn(call);
}

int64_t CallGroup::ofSamples(size_t call, int64_t predictions) const {
  return repeats.contains(call) ? predictions / calls[call][leader].dims[0] * samplesIn(call)
                                : predictions;
}

Result<Call> CallGroup::samplesOf(const Call& outputs, int64_t first, int64_t count) const {
  const int64_t batch = samples + padding;
  if (count == batch) return outputs;
  Call parts;
  for (const Tensor& output : outputs) {
    const std::optional<int> axis = outputAxes[parts.size()];
    if (!axis || output.dims[*axis] % batch != 0) {
      return optionError(
          "output {} is {} for {} images, so it cannot be divided among them; use `batch=1`",
          parts.size(), output.type().str(), batch);
    }
    const int64_t rows = output.dims[*axis] / batch;
    parts.push_back(sliceAlong(output, *axis, first * rows, count * rows));
  }
  return parts;
}

Result<Call> CallGroup::join(const std::vector<Call>& outputs) const {
  if (joining == Joining::None || (joining == Joining::BatchAxis && calls.size() == 1)) {
    return outputs[0];
  }
  Call joined;
  for (size_t index = 0; index < outputs[0].size(); ++index) {
    joined.push_back(Q8C_TRY(joinOutput(outputs, index, *this)));
  }
  return joined;
}

Result<CallGroup> splitIntoCalls(const std::vector<NamedTensor>& arrays, const Signature& signature,
                                 const DataLimits& limits) {
  const Call matched = Q8C_TRY(matchInputs(arrays, signature));
  Result<CallGroup> group = splitToFit(matched, signature, limits);
  if (group.ok()) return group;
  return Error{group.error().message + hintFor(matched, signature)};
}

}  // namespace q8c
