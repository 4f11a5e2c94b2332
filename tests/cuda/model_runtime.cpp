#include "tests/cuda/model_runtime.h"

#include <algorithm>
#include <utility>

#include "tests/support/testing.h"

struct CUevent_st {  // NOLINT(readability-identifier-naming): CUDA names it.
  CUstream_st* stream = nullptr;
  int work = 0;
};

namespace q8c::testing {
namespace {

ModelRuntime* model = nullptr;

cudaError_t failWith(cudaError_t code) { return model->lastError = code; }

cudaError_t reserve(void** memory, size_t bytes) {
  if (bytes > model->capacity - model->heldBytes()) return failWith(cudaErrorMemoryAllocation);
  auto address = std::make_unique<char>();
  *memory = address.get();
  model->allocations[*memory] = {std::move(address), bytes};
  return cudaSuccess;
}

cudaError_t waitFor(CUstream_st* stream, int work) {
  ++model->hostWaits;
  if (stream != nullptr) stream->done = std::max(stream->done, work);
  return cudaSuccess;
}

}  // namespace

ModelRuntime::ModelRuntime() { model = this; }

ModelRuntime::~ModelRuntime() {
  CHECK(allocations.empty());
  CHECK(events == 0);
  CHECK(pools == 0);
  model = nullptr;
}

void ModelRuntime::use(void* memory, size_t bytes, CUstream_st& stream) {
  Allocation& allocation = allocations.at(memory);
  CHECK(bytes <= allocation.bytes);
  if (CUstream_st* other = allocation.user; other != nullptr && other != &stream)
    CHECK(allocation.lastUse <= std::max(other->done, stream.awaited[other]));
  allocation.user = &stream;
  allocation.lastUse = ++stream.queued;
}

size_t ModelRuntime::heldBytes() const {
  size_t bytes = 0;
  for (const auto& [memory, allocation] : allocations) bytes += allocation.bytes;
  return bytes;
}

}  // namespace q8c::testing

using q8c::testing::failWith;
using q8c::testing::model;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaPeekAtLastError() { return model->lastError; }
cudaError_t cudaGetLastError() { return std::exchange(model->lastError, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t code) {
  return code == cudaErrorMemoryAllocation ? "out of memory" : "not supported";
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*ordinal*/) {
  if (attribute != cudaDevAttrMemoryPoolsSupported) return failWith(cudaErrorNotSupported);
  *value = model->hasPools ? 1 : 0;
  return cudaSuccess;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* /*properties*/) {
  if (!model->hasPools) return failWith(cudaErrorNotSupported);
  *pool = reinterpret_cast<cudaMemPool_t>(model);
  ++model->pools;
  return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/,
                                    void* /*value*/) {
  return model->hasPools ? cudaSuccess : failWith(cudaErrorNotSupported);
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t /*pool*/) {
  --model->pools;
  return cudaSuccess;
}

cudaError_t cudaMallocFromPoolAsync(void** memory, size_t bytes, cudaMemPool_t /*pool*/,
                                    cudaStream_t /*stream*/) {
  return model->hasPools ? q8c::testing::reserve(memory, bytes) : failWith(cudaErrorNotSupported);
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  CHECK(model->hasPools);
  CHECK(model->allocations.at(memory).user == stream);
  model->allocations.erase(memory);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  ++model->plainAllocations;
  return q8c::testing::reserve(memory, bytes);
}

cudaError_t cudaFree(void* memory) {
  const auto& allocation = model->allocations.at(memory);
  if (allocation.user != nullptr) CHECK(allocation.lastUse <= allocation.user->done);
  model->allocations.erase(memory);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st();
  ++model->events;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  --model->events;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (!model->recordsEvents) return failWith(cudaErrorNotSupported);
  *event = {stream, stream->queued};
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const bool isDone = event->stream == nullptr || event->work <= event->stream->done;
  return isDone ? cudaSuccess : failWith(cudaErrorNotReady);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return q8c::testing::waitFor(event->stream, event->work);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return q8c::testing::waitFor(stream, stream->queued);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  stream->awaited[event->stream] = std::max(stream->awaited[event->stream], event->work);
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status = stream->isCapturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
