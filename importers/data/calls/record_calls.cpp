#include "importers/data/calls/record_calls.h"

#include <algorithm>

namespace q8c {
namespace {

Status checkNeededAreReadable(const Record& record, const Signature& signature) {
  for (const auto& [name, error] : record.unreadable) {
    bool isNeeded = record.arrays.empty();
    for (size_t i = 0; i < signature.inputs.size(); ++i)
      isNeeded = isNeeded || name == signature.inputs[i].name || name == fmt::format("arr_{}", i);
    if (isNeeded) return error;
  }
  return {};
}

/// As torch.stack, for samples of one size without a batch axis, which a batch may need several of.
std::optional<std::vector<NamedTensor>> stacked(std::span<const Record> records,
                                                const Signature& signature) {
  std::vector<NamedTensor> arrays;
  for (const Port& port : signature.inputs) {
    std::vector<Tensor> rows;
    for (const Record& record : records) {
      const NamedTensor* array = arrayFor(arrays.size(), record.arrays, signature);
      if (!array || array->tensor.dims.rank() + 1 != port.type.rank()) return std::nullopt;
      Dims dims{1};
      for (const int64_t size : array->tensor.dims) dims.append(size);
      rows.push_back(array->tensor.reshaped(dims));
      if (dims != rows[0].dims || rows.back().dtype != rows[0].dtype) return std::nullopt;
    }
    arrays.push_back({port.name, concatenate(rows)});
  }
  return arrays;
}

/// A record that is one call joins the others on the batch axis, if its first input has one.
void chooseJoining(CallGroup& group, const Signature& signature, const DataLimits& limits) {
  if (group.joining != CallGroup::Joining::None) return;
  const bool hasAxis = !signature.inputs.empty() && signature.inputs[0].type.rank() > 0;
  const Size batch = hasAxis ? signature.inputs[0].type.shape[0] : 0;
  const bool isBatch = !batch.isConstant() || batch == 1 || limits.sampling.isBatch(batch);
  group.joining = isBatch ? CallGroup::Joining::BatchAxis : CallGroup::Joining::NewAxis;
  group.outputAxes = batchAxesOf(signature.outputs, batch);
  group.samples = isBatch ? group.calls[0][0].dims[0] : 1;
}

}  // namespace

Result<CallGroup> splitIntoCalls(std::span<const Record> records, const Signature& signature,
                                 const DataLimits& limits) {
  for (const Record& record : records) Q8C_TRY(checkNeededAreReadable(record, signature));
  if (records.size() == 1) return splitIntoCalls(records[0].arrays, signature, limits);
  if (const auto arrays = stacked(records, signature))
    return splitIntoCalls(*arrays, signature, limits);

  CallGroup group{.samples = 0};
  DataLimits left = limits;
  for (size_t i = 0; i < records.size(); ++i) {
    const std::string place = fmt::format("entry {} of its list", i);
    CallGroup part = Q8C_TRY(splitIntoCalls(records[i].arrays, signature, left).within(place));
    chooseJoining(part, signature, limits);
    if (i == 0) {
      group = part;
    } else if (part.joining != group.joining || part.leader != group.leader) {
      return makeError("{} holds its samples in another way than the first; save each in a file",
                       place);
    } else {
      for (const auto& [call, count] : part.repeats)
        group.repeats[group.calls.size() + call] = count;
      group.calls.insert(group.calls.end(), part.calls.begin(), part.calls.end());
      group.samples += part.samples;
    }
    if (limits.maxSamples == 0 || limits.feedsPool()) continue;
    left.maxSamples -= part.samples;
    if (left.maxSamples <= 0) break;
  }
  return group;
}

std::vector<std::string> unusedArraysOf(const Record& record, const Signature& signature) {
  std::vector<const NamedTensor*> used(signature.inputs.size());
  for (size_t i = 0; i < used.size(); ++i) used[i] = arrayFor(i, record.arrays, signature);
  std::vector<std::string> names;
  for (const NamedTensor& array : record.arrays) {
    if (std::find(used.begin(), used.end(), &array) == used.end()) names.push_back(array.name);
  }
  for (const auto& [name, error] : record.unreadable) names.push_back(name);
  return names;
}

}  // namespace q8c
