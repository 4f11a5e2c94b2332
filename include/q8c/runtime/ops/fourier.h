#pragma once

#include "q8c/runtime/ops/fields.h"

namespace q8c {

/// Forward and Inverse take [..., n, 2]. Real takes [..., n], and gives the first n / 2 + 1 bins.
Q8C_NAMED_ENUM(FftKind, Forward, Inverse, Real)

/// The discrete Fourier transform, which divides by nothing. The last axis of a complex tensor
/// holds the real and the imaginary part.
struct FftOp {
  static constexpr std::string_view kName = "fft";
  static constexpr Arity kArity{1};
  FftKind kind = FftKind::Forward;
  Q8C_FIELDS(kind)
  [[nodiscard]] Result<TensorType> infer(OperandTypes operands) const;
};

}  // namespace q8c
