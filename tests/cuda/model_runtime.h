#pragma once

#include <cuda_runtime_api.h>

#include <map>
#include <memory>

/// Its work is numbered from 1, and is done only when something waits for it.
struct CUstream_st {  // NOLINT(readability-identifier-naming): CUDA names it.
  int queued = 0;
  int done = 0;
  bool isCapturing = false;
  /// The work of other streams that its next work comes after.
  std::map<CUstream_st*, int> awaited;
};

namespace q8c::testing {

/// Stands in for the CUDA runtime's memory, streams and events. It fails the test if memory is
/// freed while queued work uses it, if two streams may use it at once, or if anything is left over.
struct ModelRuntime {
  struct Allocation {
    std::unique_ptr<char> address;
    size_t bytes;
    CUstream_st* user = nullptr;
    int lastUse = 0;
  };

  ModelRuntime();
  ModelRuntime(const ModelRuntime&) = delete;
  ModelRuntime& operator=(const ModelRuntime&) = delete;
  ~ModelRuntime();

  /// Queues work that uses so much of the memory.
  void use(void* memory, size_t bytes, CUstream_st& stream);
  [[nodiscard]] size_t heldBytes() const;

  bool hasPools = false;
  bool recordsEvents = true;
  size_t capacity = SIZE_MAX;

  std::map<void*, Allocation> allocations;
  int plainAllocations = 0;
  int hostWaits = 0;
  int events = 0;
  int pools = 0;
  cudaError_t lastError = cudaSuccess;
};

}  // namespace q8c::testing
