#pragma once

#include <functional>
#include <vector>

#include "q8c/runtime/matrices.h"
#include "runtime/cuda/queue.h"

namespace q8c::testing {

/// Stands in for a GPU. It runs every thread of a kernel's grid, and fails a GEMM that cuBLASLt
/// would not run on tensor cores or that reaches beyond the memory that it was given.
class HostQueue final : public cuda::detail::Queue {
 public:
  /// Lets GEMMs use the memory from the lowest element to the highest.
  void admit(const detail::MatrixPlace& place);

  Result<void*> allocate(int64_t bytes) override;
  Status run(const cuda::detail::Padding& work) override;
  Status run(const cuda::detail::Finishing& work) override;
  Result<bool> tryRun(const cuda::detail::Gemm& gemm) override;

  /// Whether there is an algorithm for a valid shape.
  std::function<bool(const cuda::detail::GemmShape&)> offers = [](const auto&) { return true; };
  /// A letter for each step so far: Allocation, Padding, Gemm or Finishing.
  std::string steps;

 private:
  struct Addresses {
    uintptr_t first;
    uintptr_t end;
  };

  static Addresses addressesOf(const detail::MatrixPlace& place);
  Status checkGemmMatrices(const detail::MatrixPlace& place) const;

  std::vector<Addresses> admitted_;
  std::vector<std::vector<cuda::detail::Chunk>> allocations_;
};

}  // namespace q8c::testing
