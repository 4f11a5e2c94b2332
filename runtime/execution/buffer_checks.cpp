#include "runtime/execution/buffer_checks.h"

namespace q8c {
namespace {

Status checkAddress(const void* data, const TensorView& tensor) {
  if (tensor.elements() == 0) return {};
  if (data == nullptr) return makeError("its data is null");
  if (reinterpret_cast<uintptr_t>(data) % byteWidth(tensor.dtype) == 0) return {};
  return makeError("its data is not aligned for {}", nameOf(tensor.dtype));
}

Status checkBuffer(size_t index, std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs, std::span<const Buffer> buffers) {
  const void* data = buffers[index].data;
  const size_t bytes = outputs[index].bytes();
  const DType stored = outputs[index].dtype == DType::Bool ? DType::Uint8 : outputs[index].dtype;
  if (buffers[index].dtype.value_or(stored) != stored)
    return makeError("it holds {}, not {}", nameOf(*buffers[index].dtype), nameOf(stored));
  if (buffers[index].bytes < bytes) {
    return makeError("{} takes {} bytes, but it has {}", outputs[index].type().str(), bytes,
                     buffers[index].bytes);
  }
  for (const TensorView& input : inputs) {
    if (overlap(data, bytes, input.data, input.bytes())) return makeError("it overlaps an input");
  }
  for (size_t other = 0; other < index; ++other) {
    if (overlap(data, bytes, buffers[other].data, outputs[other].bytes()))
      return makeError("it overlaps that of another output");
  }
  return checkAddress(data, outputs[index]);
}

}  // namespace

bool overlap(const void* a, size_t bytesOfA, const void* b, size_t bytesOfB) {
  const auto first = reinterpret_cast<uintptr_t>(a);
  const auto second = reinterpret_cast<uintptr_t>(b);
  return std::max(first, second) < std::min(first + bytesOfA, second + bytesOfB);
}

Status checkInputData(const Signature& signature, std::span<const TensorView> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Status status = checkAddress(inputs[i].data, inputs[i]);
    if (!status.ok()) return status.error().within("input '" + signature.inputs[i].name + "'");
  }
  return {};
}

Status checkBuffers(const Signature& signature, std::span<const TensorView> inputs,
                    std::span<const TensorView> outputs, std::span<const Buffer> buffers) {
  if (buffers.size() != outputs.size())
    return makeError("the model has {} outputs, not {}", outputs.size(), buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Status status = checkBuffer(i, inputs, outputs, buffers);
    if (!status.ok())
      return status.error().within("the buffer for output '" + signature.outputs[i].name + "'");
  }
  return {};
}

}  // namespace q8c
