#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>

#include "q8c/runtime/result.h"

// The limits that several parts of q8c enforce. docs/limits.md lists them with the others.
namespace q8c {

constexpr size_t kMaxNodes = size_t{1} << 22;
constexpr size_t kMaxSymbols = 1024;
/// Of loops and branches in one another.
constexpr int kMaxNesting = 16;
/// Of a loop for a back end that has none, or of another op that becomes several for each.
constexpr int64_t kMaxUnrolledSteps = int64_t{1} << 16;
/// Of views of views, where one is written to.
constexpr int kMaxViewDepth = 1024;

// Of a size, once it is multiplied out. Products and nesting would otherwise grow exponentially.
constexpr size_t kMaxSizeTerms = 1024;
constexpr size_t kMaxSizeFactors = 64;
constexpr size_t kMaxSizeText = 8192;

/// Arithmetic on sizes has no way to return an error.
struct SizeTooComplex : std::length_error {
  SizeTooComplex() : length_error("a size is too complex an expression; export with fixed sizes") {}
};

/// Does work that gives a Result, on input that may be beyond the limits or the memory.
template <class Work>
auto withinLimits(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const SizeTooComplex& failure) {
    return Error{failure.what()};
  } catch (const std::bad_alloc&) {
    return Error{"its tensors do not fit in memory"};
  }
}

}  // namespace q8c
