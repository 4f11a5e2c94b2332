#pragma once

#include "q8c/runtime/size.h"

namespace q8c::xnnpack {

/// ExecuTorch plans memory for the largest sizes, so each needs a bound.
class SizeBounds {
 public:
  /// A symbol that was exported without a maximum gets defaultBound().
  explicit SizeBounds(std::vector<Symbol> symbols);

  /// Twice the example, and at least 16.
  static int64_t defaultBound(const Symbol& symbol);

  /// No less than the size can be.
  [[nodiscard]] int64_t largest(const Size& size) const;

 private:
  std::vector<Symbol> symbols_;
};

}  // namespace q8c::xnnpack
