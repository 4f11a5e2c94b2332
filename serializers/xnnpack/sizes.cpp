#include "serializers/xnnpack/sizes.h"

#include <algorithm>

namespace q8c::xnnpack {

SizeBounds::SizeBounds(std::vector<Symbol> symbols) : symbols_(std::move(symbols)) {
  for (Symbol& symbol : symbols_) {
    if (symbol.max == kUnbounded) symbol.max = defaultBound(symbol);
  }
}

int64_t SizeBounds::defaultBound(const Symbol& symbol) {
  constexpr int64_t kLeastBound = 16;
  return max(Size(symbol.example) * 2, kLeastBound).value();
}

int64_t SizeBounds::largest(const Size& size) const {
  if (size.isConstant()) return size.value();
  // A size carries the ranges of its symbols, so it is read again with the new ones.
  return std::max<int64_t>(Size::parse(size.str(), symbols_)->range().max, 0);
}

}  // namespace q8c::xnnpack
