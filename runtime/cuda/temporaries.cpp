#include "runtime/cuda/temporaries.h"

#include "runtime/cuda/errors.h"

namespace q8c::cuda::detail {
namespace {

/// CUDA's default pool gives all its memory back whenever the caller waits for the GPU, and mapping
/// it again takes longer than most products.
constexpr uint64_t kKeptBytes = uint64_t{256} << 20;

}  // namespace

void FreeInOrder::operator()(void* memory) const {
  if (cache != nullptr) {
    cache->giveBack(block);
  } else {
    cudaFreeAsync(memory, block.stream);
  }
}

Temporaries::Temporaries() : cache_(kKeptBytes) {}

Temporaries::~Temporaries() {
  if (pool_ != nullptr) cudaMemPoolDestroy(pool_);
}

Result<std::unique_ptr<Temporaries>> Temporaries::on(int ordinal) {
  std::unique_ptr<Temporaries> made(new Temporaries());
  int hasPools = 0;
  Q8C_TRY(check(cudaDeviceGetAttribute(&hasPools, cudaDevAttrMemoryPoolsSupported, ordinal),
                "describe the GPU"));
  if (hasPools == 0) return made;

  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = ordinal;
  cudaMemPool_t pool = nullptr;
  Q8C_TRY(check(cudaMemPoolCreate(&pool, &properties), "create a stream-ordered memory pool"));
  made->pool_ = pool;
  uint64_t kept = kKeptBytes;
  Q8C_TRY(check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept),
                "configure a memory pool"));
  return made;
}

Result<Temporary> Temporaries::allocate(size_t bytes, cudaStream_t stream) {
  if (bytes == 0) return Temporary();
  if (pool_ == nullptr || avoidsPool) {
    const BlockCache::Block block = Q8C_TRY(cache_.take(bytes, stream));
    return Temporary(block.memory, {&cache_, block});
  }
  void* memory = nullptr;
  const cudaError_t code = cudaMallocFromPoolAsync(&memory, bytes, pool_, stream);
  if (code != cudaSuccess) return check(code, fmt::format("allocate {} bytes", bytes)).error();
  return Temporary(memory, {.block = {.stream = stream}});
}

}  // namespace q8c::cuda::detail
