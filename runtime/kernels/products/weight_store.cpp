#include "runtime/kernels/products/weight_store.h"

#include "q8c/runtime/tensor.h"
#include "support/memory.h"

namespace q8c {

std::shared_ptr<std::byte> WeightStore::allocate(size_t bytes) {
  bytes = alignUp(bytes);
  if (!chunk_ || bytes > capacity_ - used_) {
    capacity_ = std::max(bytes, expected_);
    chunk_ = allocateAligned(capacity_);
    used_ = 0;
  }
  expected_ -= std::min(expected_, bytes);
  used_ += bytes;
  return {chunk_, chunk_.get() + used_ - bytes};
}

}  // namespace q8c
