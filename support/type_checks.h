#pragma once

#include "q8c/runtime/tensor_type.h"

// Checks that the type inference of several ops shares.
namespace q8c {

Status expectDType(std::span<const TensorType> operands, DType dtype);
Status expectRank(const TensorType& type, int rank);
Status expectAxis(const TensorType& type, int64_t axis);
Status expectSameSize(const Size& a, const Size& b, std::string_view what);
/// Expects `count` values from `least` to 2^20, so that window arithmetic cannot overflow.
Status expectSmallInts(std::span<const int64_t> values, size_t count, int64_t least,
                       std::string_view what);

}  // namespace q8c
