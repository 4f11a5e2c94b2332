#pragma once

#include "runtime/kernels/factories.h"

namespace q8c::kernels {

/// What the levels of an int8 tensor stand for.
struct Quantization {
  float scale;
  int32_t zeroPoint;
};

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

}  // namespace q8c::kernels
