#pragma once

#include <vector>

#include "q8c/runtime/cuda/int_matmul.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/queue.h"

namespace q8c::cuda::detail {

/// Puts the steps on a stream of the current GPU, and waits for them only to tune.
class StreamQueue final : public Queue {
 public:
  StreamQueue(const Gpu& gpu, Stream stream, const MatmulOptions& options)
      : gpu_(&gpu), stream_(stream), options_(options) {}

  Result<void*> allocate(int64_t bytes) override;
  Status run(const Padding& work) override;
  Status run(const Finishing& work) override;
  Result<bool> tryRun(const Gemm& gemm) override;

 private:
  const Gpu* gpu_;
  Stream stream_;
  MatmulOptions options_;
  std::vector<Temporary> temporaries_;
};

}  // namespace q8c::cuda::detail
