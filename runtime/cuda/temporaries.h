#pragma once

#include <atomic>
#include <memory>

#include "runtime/cuda/block_cache.h"

namespace q8c::cuda::detail {

struct FreeInOrder {
  /// Null for memory from a pool.
  BlockCache* cache = nullptr;
  BlockCache::Block block{};

  void operator()(void* memory) const;
};

/// Memory for the work that is queued on one stream while this lives.
using Temporary = std::unique_ptr<void, FreeInOrder>;

/// Those of one GPU, from a memory pool if it has them. Threads may share it.
class Temporaries {
 public:
  static Result<std::unique_ptr<Temporaries>> on(int ordinal);
  Temporaries(const Temporaries&) = delete;
  Temporaries& operator=(const Temporaries&) = delete;
  ~Temporaries();

  Result<Temporary> allocate(size_t bytes, cudaStream_t stream);

  /// For tests: goes on as a GPU without pools would.
  std::atomic<bool> avoidsPool = false;

 private:
  Temporaries();

  cudaMemPool_t pool_ = nullptr;
  BlockCache cache_;
};

}  // namespace q8c::cuda::detail
