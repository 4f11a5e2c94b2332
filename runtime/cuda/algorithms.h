#pragma once

#include <vector>

#include "runtime/cuda/choice.h"
#include "runtime/cuda/gpu.h"

namespace q8c::cuda::detail {

/// The ways in which cuBLASLt offers to run GEMMs of one shape on one GPU, its favourite first.
class Algorithms {
 public:
  /// Remembers the answer. There may be no algorithm at all.
  static Result<std::shared_ptr<const Algorithms>> of(const Gpu& gpu, const GemmShape& shape);

  [[nodiscard]] bool empty() const { return offers_.empty(); }
  [[nodiscard]] const Contest& contest() const { return contest_; }

  /// False if cuBLASLt refuses it after all.
  Result<bool> tryRun(size_t algorithm, const Gemm& gemm, cudaStream_t stream) const;

 private:
  explicit Algorithms(const Gpu& gpu) : gpu_(&gpu) {}

  Status describe(const GemmShape& shape);
  Status findOffers(uint64_t allowedArithmetic);
  Status prepare(const GemmShape& shape);

  const Gpu* gpu_;
  // cuBLASLt takes these without const, even to read them.
  mutable cublasLtMatmulDescOpaque_t operation_{};
  mutable cublasLtMatrixLayoutOpaque_t left_{};
  mutable cublasLtMatrixLayoutOpaque_t right_{};
  mutable cublasLtMatrixLayoutOpaque_t sums_{};
  std::vector<cublasLtMatmulHeuristicResult_t> offers_;
  Contest contest_;
};

}  // namespace q8c::cuda::detail
