#include "runtime/cuda/gpu.h"

#include <map>
#include <mutex>

#include "runtime/cuda/errors.h"

namespace q8c::cuda::detail {
namespace {

/// Int8 tensor cores came with compute capability 7.5.
constexpr int kLeastCapability = 75;

/// NVIDIA reports wrong int8 products from the cuBLASLt of CUDA 13.0, and a fix in its Update 1.
constexpr size_t kFaultyBlasVersion = 130000;

Result<Gpu> open(int ordinal) {
  cudaDeviceProp properties{};
  Q8C_TRY(check(cudaGetDeviceProperties(&properties, ordinal), "describe the GPU"));
  const std::string model = properties.name;
  if (properties.major * 10 + properties.minor < kLeastCapability) {
    return makeError("{} has compute capability {}.{}, and int8 tensor cores need 7.5", model,
                     properties.major, properties.minor);
  }
  if (cublasLtGetVersion() == kFaultyBlasVersion)
    return makeError(
        "cuBLASLt 13.0.0 may get int8 products wrong; use CUDA 13.0 Update 1 or later");
  std::unique_ptr<Temporaries> temporaries = Q8C_TRY(Temporaries::on(ordinal));
  cublasLtHandle_t blas = nullptr;
  Q8C_TRY(check(cublasLtCreate(&blas), "start"));
  return Gpu{ordinal, properties.major, fmt::format("{}, cuBLASLt {}", model, cublasLtGetVersion()),
             blas, std::move(temporaries)};
}

Result<int> currentOrdinal() {
  int ordinal = 0;
  const cudaError_t code = cudaGetDevice(&ordinal);
  if (code == cudaSuccess) return ordinal;
  cudaGetLastError();
  return makeError("there is no usable GPU: {}; q8c::int_matmul runs on the CPU", whyNoGpu(code));
}

}  // namespace

Result<const Gpu*> currentGpu() {
  const int ordinal = Q8C_TRY(currentOrdinal());
  static std::mutex mutex;
  // Never destroyed: CUDA may shut down before static objects do.
  static auto& gpus = *new std::map<int, Gpu>;
  const std::scoped_lock lock(mutex);
  if (!gpus.contains(ordinal)) {
    Gpu gpu = Q8C_TRY(open(ordinal));
    gpus.emplace(ordinal, std::move(gpu));
  }
  return &gpus.at(ordinal);
}

Status checkAddress(const Gpu& gpu, std::string_view name, const void* address, size_t alignment) {
  if (reinterpret_cast<uintptr_t>(address) % alignment != 0)
    return makeError("{} must be aligned to {} bytes", name, alignment);
  cudaPointerAttributes place{};
  Q8C_TRY(check(cudaPointerGetAttributes(&place, address), "look up an address").within(name));
  if (place.type == cudaMemoryTypeManaged) return {};
  if (place.type != cudaMemoryTypeDevice)
    return makeError("{} must be in the memory of the GPU, not of the host; copy it there", name);
  if (place.device != gpu.ordinal) {
    return makeError("{} must be on the current GPU, {}, not on GPU {}; call cudaSetDevice first",
                     name, gpu.ordinal, place.device);
  }
  return {};
}

Result<std::shared_ptr<void>> allocateLasting(const Gpu& gpu, size_t bytes) {
  void* memory = nullptr;
  Q8C_TRY(check(cudaMalloc(&memory, bytes), fmt::format("allocate {} bytes", bytes)));
  return std::shared_ptr<void>(memory, [owner = gpu.ordinal](void* unused) {
    int current = owner;
    cudaGetDevice(&current);
    if (current != owner) cudaSetDevice(owner);
    // Queued products may still read it, and cudaFree does not promise to wait for them.
    cudaDeviceSynchronize();
    cudaFree(unused);
    if (current != owner) cudaSetDevice(current);
  });
}

}  // namespace q8c::cuda::detail
