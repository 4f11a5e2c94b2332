#pragma once

#include "runtime/kernels/factories.h"
#include "runtime/kernels/products/requantization.h"

namespace q8c::kernels {

/// A matmul or convolution of any precision.
class ProductKernel : public Kernel {
 public:
  explicit ProductKernel(const Q8Params& params)
      : a_{params.aScale, static_cast<int32_t>(params.aZeroPoint)} {}

  [[nodiscard]] Status run(const KernelCall& call) const final {
    multiply(call, a_);
    return {};
  }

  /// `a` describes the first operand. It is the op's own unless the request was dynamic.
  virtual void multiply(const KernelCall& call, Quantization a) const = 0;

 private:
  Quantization a_;
};

using ProductPtr = std::unique_ptr<ProductKernel>;

ProductPtr makeProduct(const Q8<MatmulOp>& op, const Request& request);
ProductPtr makeProduct(const Q8<ConvOp>& op, const Request& request);
/// It quantizes the operands that the request has as float32: the first by rows, the second by
/// output columns.
ProductPtr makeProduct(const DynamicQ8<MatmulOp>& op, const Request& request);

}  // namespace q8c::kernels
