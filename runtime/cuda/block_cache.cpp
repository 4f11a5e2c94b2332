#include "runtime/cuda/block_cache.h"

#include "runtime/cuda/errors.h"

namespace q8c::cuda::detail {
namespace {

/// Products of similar sizes then share blocks, and the list of them stays short.
constexpr size_t kBlockMultiple = size_t{1} << 20;

bool hasHappened(cudaEvent_t event) {
  const cudaError_t code = cudaEventQuery(event);
  // The caller's next launch should not seem to have failed.
  if (code != cudaSuccess && cudaPeekAtLastError() == code) cudaGetLastError();
  return code == cudaSuccess;
}

void destroy(const BlockCache::Block& block) {
  // cudaFree does not promise to wait.
  cudaEventSynchronize(block.lastUse);
  cudaFree(block.memory);
  cudaEventDestroy(block.lastUse);
}

}  // namespace

Result<BlockCache::Block> BlockCache::take(size_t bytes, cudaStream_t stream) {
  // A graph would use the block at every launch, long after it has come back.
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  Q8C_TRY(check(cudaStreamIsCapturing(stream, &capture), "query the stream"));
  if (capture != cudaStreamCaptureStatusNone) {
    return makeError(
        "this product needs temporary memory, which a GPU without memory pools cannot give to a "
        "graph; call it outside the capture");
  }

  const std::optional<Block> idle = takeIdle(bytes, stream);
  if (!idle)
    return makeBlock((bytes + kBlockMultiple - 1) / kBlockMultiple * kBlockMultiple, stream);
  // One handle may stand for several streams: each thread's own, or one that has been destroyed.
  const cudaError_t code = cudaStreamWaitEvent(stream, idle->lastUse, 0);
  if (code != cudaSuccess) destroy(*idle);
  Q8C_TRY(check(code, "wait for an event"));
  return Block{idle->memory, idle->bytes, stream, idle->lastUse};
}

void BlockCache::giveBack(const Block& block) {
  const bool isRecorded = cudaEventRecord(block.lastUse, block.stream) == cudaSuccess;
  if (!isRecorded) cudaStreamSynchronize(block.stream);
  if (!isRecorded || block.bytes > keptBytes_) {
    destroy(block);
    return;
  }
  {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(block);
  }
  trimTo(keptBytes_);
}

std::optional<BlockCache::Block> BlockCache::takeIdle(size_t bytes, cudaStream_t stream) {
  const std::scoped_lock lock(mutex_);
  auto smallest = idle_.end();
  for (auto block = idle_.begin(); block != idle_.end(); ++block) {
    if (block->bytes < bytes || (smallest != idle_.end() && smallest->bytes <= block->bytes))
      continue;
    if (block->stream == stream || hasHappened(block->lastUse)) smallest = block;
  }
  if (smallest == idle_.end()) return std::nullopt;
  const Block taken = *smallest;
  idle_.erase(smallest);
  return taken;
}

Result<BlockCache::Block> BlockCache::makeBlock(size_t bytes, cudaStream_t stream) {
  Block block{.bytes = bytes, .stream = stream};
  cudaError_t code = cudaMalloc(&block.memory, bytes);
  if (code == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    trimTo(0);
    code = cudaMalloc(&block.memory, bytes);
  }
  Q8C_TRY(check(code, fmt::format("allocate {} bytes", bytes)));
  code = cudaEventCreateWithFlags(&block.lastUse, cudaEventDisableTiming);
  if (code != cudaSuccess) cudaFree(block.memory);
  Q8C_TRY(check(code, "create an event"));
  return block;
}

void BlockCache::trimTo(size_t bytes) {
  std::vector<Block> surplus;
  {
    const std::scoped_lock lock(mutex_);
    size_t held = 0;
    for (const Block& block : idle_) held += block.bytes;
    auto end = idle_.begin();
    for (; held > bytes; ++end) held -= end->bytes;
    surplus.assign(idle_.begin(), end);
    idle_.erase(idle_.begin(), end);
  }
  // This waits, which other threads need not.
  for (const Block& block : surplus) destroy(block);
}

}  // namespace q8c::cuda::detail
