#include "runtime/cuda/grid.h"
#include "runtime/cuda/kernels.h"

namespace q8c::cuda::detail {
namespace {

template <class Work>
__global__ void runGrid(const Work work) {
  const Xyz thread{int64_t{blockIdx.x} * blockDim.x + threadIdx.x,
                   int64_t{blockIdx.y} * blockDim.y + threadIdx.y, blockIdx.z};
  const Xyz threads{int64_t{gridDim.x} * blockDim.x, int64_t{gridDim.y} * blockDim.y, gridDim.z};
  runThread(work, thread, threads);
}

dim3 dimOf(Xyz count) {
  return {static_cast<unsigned>(count.x), static_cast<unsigned>(count.y),
          static_cast<unsigned>(count.z)};
}

/// Unlike <<<>>> and cudaGetLastError, this cannot mistake an error of the caller's for its own.
template <class Work>
cudaError_t launchGrid(Work work, cudaStream_t stream) {
  const Grid grid = gridFor(extentOf(work));
  void* arguments[] = {&work};
  return cudaLaunchKernel(runGrid<Work>, dimOf(grid.blocks), dimOf(grid.threadsPerBlock), arguments,
                          0, stream);
}

}  // namespace

cudaError_t launch(const Padding& work, cudaStream_t stream) { return launchGrid(work, stream); }
cudaError_t launch(const Finishing& work, cudaStream_t stream) { return launchGrid(work, stream); }

}  // namespace q8c::cuda::detail
