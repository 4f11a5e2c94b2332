#pragma once

#include <map>

#include "q8c/runtime/size.h"

namespace q8c::xnnpack {

/// The largest values of sizes, for which a program has memory.
class SizeBounds {
 public:
  /// Each symbol has a maximum.
  explicit SizeBounds(std::vector<Symbol> symbols) : symbols_(std::move(symbols)) {}

  [[nodiscard]] const std::vector<Symbol>& symbols() const { return symbols_; }
  /// Never too small, and exact unless the size is intricate.
  [[nodiscard]] int64_t largest(const Size& size);

 private:
  std::vector<Symbol> symbols_;
  /// By their text.
  std::map<std::string, int64_t> known_;
};

}  // namespace q8c::xnnpack
