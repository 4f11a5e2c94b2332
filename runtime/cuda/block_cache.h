#pragma once

#include <cuda_runtime_api.h>

#include <mutex>
#include <optional>
#include <vector>

#include "q8c/runtime/result.h"

namespace q8c::cuda::detail {

/// Takes the place of a memory pool on a GPU that has none. cudaFree waits for the GPU, so blocks
/// are kept and used again. One comes back as soon as its work is queued, with an event that tells
/// when that is done. The same stream may have it at once, and the others after the event.
class BlockCache {
 public:
  struct Block {
    void* memory = nullptr;
    size_t bytes = 0;
    cudaStream_t stream = nullptr;
    cudaEvent_t lastUse = nullptr;
  };

  explicit BlockCache(size_t keptBytes) : keptBytes_(keptBytes) {}
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;
  ~BlockCache() { trimTo(0); }

  Result<Block> take(size_t bytes, cudaStream_t stream);
  void giveBack(const Block& block);

 private:
  std::optional<Block> takeIdle(size_t bytes, cudaStream_t stream);
  Result<Block> makeBlock(size_t bytes, cudaStream_t stream);
  void trimTo(size_t bytes);

  size_t keptBytes_;
  std::mutex mutex_;
  /// The oldest first.
  std::vector<Block> idle_;
};

}  // namespace q8c::cuda::detail
